#pragma once

#include <nd/blas.h>

#include "blas/shared_object.h"

namespace nd::blas {

/// oneDNN 2 or 3, which has a product for f32 alone.
class OneDnn final : public Backend {
 public:
  /// Throws BackendError if the library is not installed.
  OneDnn();

  [[nodiscard]] std::string describe() const override;
  [[nodiscard]] bool is_reentrant() const override { return true; }

  using Backend::gemm;
  bool gemm(const GemmCall<float>& call) override;

 private:
  using Sgemm = int(char, char, std::int64_t, std::int64_t, std::int64_t, float, const float*,
                    std::int64_t, const float*, std::int64_t, float, float*, std::int64_t);

  SharedObject library_;
  Sgemm* sgemm_;
};

}  // namespace nd::blas
