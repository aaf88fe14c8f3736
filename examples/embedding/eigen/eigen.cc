// Eigen's matrices as weir's arrays, and the reverse, with no copy either way.
#include <dlpack/dlpack.h>
#include <weir/dlpack.h>
#include <weir/weir.h>

#include <Eigen/Core>
#include <iostream>
#include <memory>
#include <stdexcept>

namespace {

namespace w = weir;
using w::Array;

using Strides = Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>;

/// A column-major matrix, or a block or a map of one. It must outlive the array.
Array as_array(Eigen::Ref<Eigen::MatrixXd, 0, Strides> matrix) {
  return w::borrow({.data = matrix.data(),
                    .shape = {matrix.rows(), matrix.cols()},
                    .strides = w::Shape{matrix.rowStride(), matrix.colStride()},
                    .writable = true});
}

/// Keeps an array's memory alive and unchanged, for Eigen to read.
class Mapped {
 public:
  explicit Mapped(const Array& x)
      : tensor_(w::to_legacy_dlpack(x), [](DLManagedTensor* done) { done->deleter(done); }) {
    if (x.ndim() != 2 || x.dtype() != w::f64 || tensor_->dl_tensor.device.device_type != kDLCPU) {
      throw std::invalid_argument("Eigen needs a matrix of f64 on the CPU.");
    }
  }

  Eigen::Map<const Eigen::MatrixXd, 0, Strides> matrix() const {
    const DLTensor& t = tensor_->dl_tensor;
    return {static_cast<const double*>(t.data), t.shape[0], t.shape[1],
            Strides(t.strides[1], t.strides[0])};
  }

 private:
  std::shared_ptr<DLManagedTensor> tensor_;
};

}  // namespace

int main() {
  Eigen::MatrixXd a = Eigen::MatrixXd::Random(6, 5);
  auto block = a.block(1, 1, 4, 3);
  const Eigen::MatrixXd expected = block.array().cos();
  const auto slope = w::jit(w::grad([](const Array& x) { return sum(sin(x)); }));

  const Mapped result(w::to(slope(as_array(block)), w::cpu()));
  std::cout << result.matrix() << '\n';

  slope.into(as_array(block), as_array(block));
  return result.matrix().isApprox(expected) && block.isApprox(expected) ? 0 : 1;
}
