#include "blas/registry.h"

#include <nd/core/settings.h>
#include <nd/kernel/fail.h>
#include <nd/runtime/simd.h>
#include <nd/runtime/threads.h>

#include <cstdlib>
#include <list>

#include "blas/onednn.h"

namespace nd::blas {

std::atomic<const Choice*> state::active = nullptr;

namespace {

// Where a vendor's files may be, best first. The loader expands $LIB to the system's library
// folder, in which Debian keeps each build apart; the plain names follow the loader's usual search.
struct Vendor {
  std::string name;
  std::vector<std::string> blas_files;
  std::vector<std::string> lapack_files;  // if LAPACK is not in the same file
};

struct Registry {
  std::vector<Vendor> vendors{
      {"openblas",
       {"/usr/$LIB/openblas-openmp/libopenblas.so.0", "libopenblaso.so.0", "libopenblas.so.0"}},
      {"blis", {"/usr/$LIB/blis-openmp/libblis.so.4", "libblis.so.4", "libblis.so"}},
      {"mkl", {"libmkl_rt.so.3", "libmkl_rt.so.2", "libmkl_rt.so"}},
      {"netlib",
       {"/usr/$LIB/blas/libblas.so.3", "libcblas.so.3"},
       {"/usr/$LIB/lapack/liblapack.so.3", "liblapack.so.3"}}};
  std::vector<std::string> names{"auto", "builtin", "openblas", "blis", "mkl", "netlib", "onednn"};
  std::list<Choice> opened;
};

// Read and changed under a Turn. Never destroyed: other threads may run ops while the process
// exits.
Registry& registry() {
  static Registry& instance = *new Registry;
  return instance;
}

Choice& add_choice(const std::string& name, std::shared_ptr<Backend> backend) {
  Choice& choice = registry().opened.emplace_back();
  choice.name = name;
  choice.is_automatic = name == "auto";
  choice.backend = backend.get();
  choice.owner = std::move(backend);
  return choice;
}

const Choice& open_library(const Vendor& vendor) {
  const kernel::ForeignThreadsScope threads;  // loading may change the host's OpenMP setting
  auto cblas = std::make_shared<Cblas>(vendor.blas_files);
  std::optional<SharedObject> lapack;
  if (!vendor.lapack_files.empty()) {
    lapack.emplace(vendor.lapack_files, SharedObject::Binding::own);
  } else if (cblas->library().address("dgetrf_") != nullptr) {
    lapack = cblas->library();
  }
  Choice& choice = add_choice(vendor.name, std::move(cblas));
  choice.lapack_library = std::move(lapack);
  return choice;
}

bool is_path(std::string_view name) {
  return name.find('/') != std::string_view::npos || name.find(".so") != std::string_view::npos;
}

const Choice& open_known(const std::string& name) {
  for (const Choice& choice : registry().opened) {
    if (choice.name == name) return choice;
  }
  if (is_path(name)) return open_library({name, {name}});
  for (const Vendor& vendor : registry().vendors) {
    if (vendor.name == name) return open_library(vendor);
  }
  return add_choice(name, name == "onednn" ? std::make_shared<OneDnn>() : nullptr);
}

const Choice& open(std::string_view op, std::string_view name) {
  const Turn turn;
  const std::vector<std::string>& known = registry().names;
  try {
    return open_known(is_path(name) ? std::string(name)
                                    : known[find_name(op, "back end", name, known)]);
  } catch (const ValueError& error) {
    throw BackendError(error.what());
  } catch (const BackendError& error) {
    fail<BackendError>("{}: cannot use '{}': {}", op, name, error.what());
  }
}

const Choice* open_if_installed(std::string_view name) {
  try {
    return &open("blas", name);
  } catch (const BackendError&) {
    return nullptr;
  }
}

const Choice* default_library() {
  static const Choice* const openblas = open_if_installed("openblas");
  return openblas;
}

const Choice& default_lapack() {
  if (default_library() != nullptr && default_library()->lapack_library) return *default_library();
  static const Choice* const netlib = open_if_installed("netlib");
  if (netlib == nullptr) {
    fail<BackendError>(
        "linalg: found no LAPACK: install OpenBLAS, or name a library that has "
        "LAPACK in ND_BLAS or nd::blas::use");
  }
  return *netlib;
}

}  // namespace

const Choice& state::choose_first() {
  const char* const name = std::getenv("ND_BLAS");
  const Choice* const chosen = &open("ND_BLAS", name != nullptr && *name != '\0' ? name : "auto");
  const Choice* earlier = nullptr;
  return active.compare_exchange_strong(earlier, chosen) ? *chosen : *earlier;
}

Backend* default_blas() {
  return default_library() != nullptr ? default_library()->backend : nullptr;
}

Backend* default_onednn() {
  static const Choice* const onednn = open_if_installed("onednn");
  return onednn != nullptr ? onednn->backend : nullptr;
}

const Lapack& lapack_of(const Choice& choice) {
  if (!choice.lapack_library) return lapack_of(default_lapack());
  if (!choice.has_opened_lapack.load(std::memory_order_acquire)) {
    const Turn turn;
    if (!choice.lapack)
      choice.lapack.emplace(*choice.lapack_library, static_cast<const Cblas&>(*choice.backend));
    choice.has_opened_lapack.store(true, std::memory_order_release);
  }
  return *choice.lapack;
}

Backend::~Backend() = default;

void use(std::string_view name) { state::active = &open("blas::use", name); }

std::string current() { return active().name; }

std::vector<std::string> names() {
  const Turn turn;
  return registry().names;
}

std::string describe() {
  const Choice& choice = active();
  std::string blas = fmt::format("builtin (kernel {}, {} thread{})", simd_target(), num_threads(),
                                 num_threads() == 1 ? "" : "s");
  if (choice.backend != nullptr) blas = choice.backend->describe();
  if (choice.is_automatic) {
    for (const Backend* const helper : {default_blas(), default_onednn()}) {
      if (helper != nullptr) blas += "\n  or, by CPU and shape, " + helper->describe();
    }
  }
  std::string lapack;
  try {
    lapack = lapack_of(choice).describe();
  } catch (const BackendError& error) {
    lapack = fmt::format("none ({})", error.what());
  }
  return fmt::format("back end: {}\nBLAS: {}\nLAPACK: {}", choice.name, blas, lapack);
}

Scope::Scope(std::string_view name)
    : previous_(const_cast<Choice*>(state::active.exchange(&open("blas::Scope", name)))) {}

Scope::~Scope() { state::active = static_cast<const Choice*>(previous_); }

void register_backend(std::string_view name, std::shared_ptr<Backend> backend) {
  if (backend == nullptr) fail("blas::register_backend: the back end for '{}' is null", name);
  if (name.empty() || is_path(name))
    fail("blas::register_backend: the name '{}' is empty or reads as a file", name);
  const Turn turn;
  for (const std::string& known : registry().names) {
    if (same_name(known, name)) fail("blas::register_backend: the name '{}' is taken", name);
  }
  add_choice(registry().names.emplace_back(name), std::move(backend));
}

}  // namespace nd::blas
