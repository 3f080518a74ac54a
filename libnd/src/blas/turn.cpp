#include "blas/turn.h"

#include <pthread.h>

#include <mutex>
#include <new>

namespace nd::blas {
namespace {

std::recursive_mutex mutex;

}  // namespace

void Turn::lock() {
  // A fork waits for the call in progress. The child cannot unlock: its thread has a new id.
  [[maybe_unused]] static const int registered = pthread_atfork(
      [] { mutex.lock(); }, [] { mutex.unlock(); }, [] { new (&mutex) std::recursive_mutex; });
  mutex.lock();
}

void Turn::unlock() { mutex.unlock(); }

}  // namespace nd::blas
