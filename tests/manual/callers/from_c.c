// The manual's C steps the interior of a column-major field, and leaves its ghost cells.
#include <stdio.h>
#include <weir/c_api.h>

void export_model(void);

enum { nx = 3, ny = 2 };

int main(void) {
  double u[(nx + 2) * (ny + 2)] = {0};
  export_model();
#include "c_and_fortran/c.inc"
  for (int j = 0; j < ny + 2; ++j) {
    for (int i = 0; i < nx + 2; ++i) {
      const int inside = i >= 1 && i <= nx && j >= 1 && j <= ny;
      if (u[i + j * (nx + 2)] != (inside ? 0.02 : 0)) {
        printf("The cell (%d, %d) holds %g.\n", i, j, u[i + j * (nx + 2)]);
        return 1;
      }
    }
  }
  return 0;
}
