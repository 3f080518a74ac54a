#include "blas/lapack.h"

#include <nd/kernel/fail.h>

#include <optional>

namespace nd::blas {
namespace {

// In the order of Routine.
constexpr std::array routine_names{"geev",  "gelsd", "geqrf", "gesdd", "gesvd", "getrf", "getri",
                                   "getrs", "orgqr", "potrf", "potrs", "syevd", "trtrs"};

std::string folder_of(const std::string& file) { return file.substr(0, file.rfind('/')); }

// The LAPACKE that leads to the routines of `library`, if there is one.
std::optional<SharedObject> lapacke_for(const SharedObject& library) {
  if (library.address("LAPACKE_dgetrf_work") != nullptr) return library;
  try {
    const SharedObject lapacke(std::vector<std::string>{"liblapacke.so.3"},
                               SharedObject::Binding::own);
    // One build may be several files, as OpenBLAS's liblapack.so.3 and libopenblas.so.0 are.
    const auto agrees = [&](const char* symbol) {
      return folder_of(lapacke.owner(symbol)) == folder_of(library.owner(symbol));
    };
    if (agrees("dgetrf_") && agrees("dgemm_")) return lapacke;
    return {};
  } catch (const BackendError&) {
    return {};
  }
}

}  // namespace

Lapack::Lapack(const SharedObject& library, const Cblas& blas) : blas_(blas) {
  const std::optional<SharedObject> lapacke = lapacke_for(library);
  const SharedObject& source = lapacke ? *lapacke : library;
  for (std::size_t i = 0; i < routine_names.size(); ++i) {
    for (const int is_double : {0, 1}) {
      const std::string name = std::string(is_double ? "d" : "s") + routine_names[i];
      routines_[i][is_double] = reinterpret_cast<void*>(
          source.require<void()>(lapacke ? "LAPACKE_" + name + "_work" : name + "_"));
    }
  }
  if (lapacke) lapacke_file_ = source.owner("LAPACKE_dgetrf_work");
  lapack_file_ = source.owner("dgetrf_");
  blas_file_ = source.owner("dgemm_");

  // A build with 32-bit integers fills only half of each of these.
  std::int64_t version[] = {-1, -1, -1};
  source.require<void(void*, void*, void*)>("ilaver_")(&version[0], &version[1], &version[2]);
  if (version[0] >= 0) {
    fail<BackendError>("{} takes 64-bit integers (ILP64); nd needs a 32-bit build (LP64)",
                       lapack_file_);
  }
  version_ = fmt::format("{}.{}.{}", static_cast<int>(version[0]), static_cast<int>(version[1]),
                         static_cast<int>(version[2]));
}

std::string Lapack::describe() const {
  std::string text = fmt::format("{} (LAPACK {}", lapack_file_, version_);
  if (!lapacke_file_.empty())
    text += ", through " + lapacke_file_.substr(folder_of(lapacke_file_).size() + 1);
  if (folder_of(blas_file_) != folder_of(lapack_file_)) text += ", on " + blas_file_;
  return text + ")";
}

}  // namespace nd::blas
