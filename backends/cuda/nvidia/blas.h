// Matrix products and triangular solves through cuBLAS.
#pragma once

#include "backends/cuda/nvidia/library_arguments.h"

struct cublasContext;

namespace weir::cuda_backend {

/// A cuBLAS handle for the current context. It lives as long as the process.
class Blas {
 public:
  Blas();

  void run(const BlasCall& call, const LibraryArguments& arguments, CUstream stream) const;

 private:
  cublasContext* handle_ = nullptr;
};

}  // namespace weir::cuda_backend
