#include "blas/shared_object.h"

#include <dlfcn.h>
#include <nd/kernel/fail.h>

#include <climits>
#include <cstdlib>

namespace nd::blas {
namespace {

int own_binding_flag() {
#ifdef RTLD_DEEPBIND
  // Sanitizers end the process when they see the flag, and may be linked to the program alone.
  for (const char* marker : {"__asan_init", "__tsan_init", "__msan_init", "__hwasan_init"}) {
    if (dlsym(RTLD_DEFAULT, marker) != nullptr) return 0;
  }
  return RTLD_DEEPBIND;
#else
  return 0;
#endif
}

}  // namespace

SharedObject::SharedObject(std::span<const std::string> files, Binding binding) {
  const int flags = RTLD_NOW | RTLD_LOCAL | (binding == Binding::own ? own_binding_flag() : 0);
  std::string reasons;
  for (const std::string& file : files) {
    handle_ = dlopen(file.c_str(), flags);
    file_ = file;
    if (handle_ != nullptr) return;
    const char* const reason = dlerror();
    reasons += (reasons.empty() ? "" : "; ") + (reason != nullptr ? reason : file);
  }
  throw BackendError(reasons);
}

void* SharedObject::address(const std::string& name) const { return dlsym(handle_, name.c_str()); }

std::string SharedObject::owner(const std::string& name) const {
  Dl_info info;
  void* const symbol = address(name);
  if (symbol == nullptr || dladdr(symbol, &info) == 0) return {};
  char resolved[PATH_MAX];
  return realpath(info.dli_fname, resolved) != nullptr ? resolved : info.dli_fname;
}

void SharedObject::fail_missing(const std::string& name) const {
  fail<BackendError>("{} has no {}", file_, name);
}

}  // namespace nd::blas
