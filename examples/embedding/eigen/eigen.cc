// Eigen's matrices as weir's arrays, and the reverse, with no copy either way. One of Eigen's
// sparse solvers becomes differentiable.
#include <dlpack/dlpack.h>
#include <weir/dlpack.h>
#include <weir/weir.h>

#include <Eigen/Core>
#include <Eigen/SparseCholesky>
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

/// Whether the gradient of b' inverse(A) b in b, through Eigen's factorisation, is 2 inverse(A) b.
bool differentiates_a_factorisation() {
  constexpr int size = 50;
  Eigen::SparseMatrix<double> matrix(size, size);
  for (int i = 0; i < size; ++i) {
    matrix.insert(i, i) = 2;
    if (i > 0) matrix.insert(i, i - 1) = -1;
    if (i > 0) matrix.insert(i - 1, i) = -1;
  }
  matrix.makeCompressed();
  const Eigen::SimplicialLDLT<Eigen::SparseMatrix<double>> factors(matrix);
  const w::HostOperation by_eigen("ldlt", [&](const w::HostCall& call) {
    Eigen::VectorXd::Map(call.output<double>().data(), size) =
        factors.solve(Eigen::VectorXd::Map(call.input<double>(0).data(), size));
  });
  const auto solve = [&](const Array& b) { return by_eigen({b}, {b.shape(), b.dtype()}); };

  const w::SparseMatrix a = w::borrow_sparse(matrix);
  const auto energy = [&](const Array& b) { return sum(b * w::custom_linear_solve(a, b, solve)); };
  const Array b = w::linspace(0, 1, size);
  return max(abs(matmul(a, w::grad(energy)(b)) - 2 * b)).item<double>() < 1e-10;
}

}  // namespace

int main() {
  Eigen::MatrixXd a = Eigen::MatrixXd::Random(6, 5);
  auto block = a.block(1, 1, 4, 3);
  const Eigen::MatrixXd expected = block.array().cos();
  const auto slope = w::jit(w::grad([](const Array& x) { return sum(sin(x)); }));

  const Mapped result(w::to(slope(as_array(block)), w::cpu()));
  std::cout << result.matrix() << '\n';

  slope.into(as_array(block), as_array(block));
  const bool is_right = result.matrix().isApprox(expected) && block.isApprox(expected);
  return is_right && differentiates_a_factorisation() ? 0 : 1;
}
