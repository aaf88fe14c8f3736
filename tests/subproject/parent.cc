// Adds two arrays.
#include <weir/weir.h>

int main() {
  const weir::Array total = weir::array({1.0, 2.0}) + weir::array({3.0, 4.0});
  return total.to_vector<double>() == std::vector{4.0, 6.0} ? 0 : 1;
}
