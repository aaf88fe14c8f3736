// A C99 program that needs no C++ compiler.
#include <stdio.h>
#include <weir/c_api.h>

int main(void) {
  const float by_columns[] = {1, 4, 2, 5, 3, 6};
  const int64_t shape[] = {2, 3}, strides[] = {1, 2};
  double by_rows[6];
  weir_array* x;
  if (weir_copy_in(by_columns, WEIR_F32, 2, shape, strides, "cpu", &x) != WEIR_OK ||
      weir_copy_out(x, by_rows, WEIR_F64, 2, shape, NULL) != WEIR_OK) {
    fprintf(stderr, "%s\n", weir_last_error());
    return 1;
  }
  const weir_status status = weir_call("absent", &x, 1, NULL, 0);
  weir_release(x);
  return status == WEIR_VALUE_ERROR && by_rows[1] == 2 && by_rows[3] == 4 ? 0 : 1;
}
