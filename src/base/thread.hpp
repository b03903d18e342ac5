#pragma once

#include <pthread.h>

#include <cerrno>
#include <csignal>
#include <cstddef>
#include <optional>

namespace sluice {

// The thread inherits a full signal mask, so that the program's signals go where they went. Null,
// with errno set, if the system refuses another thread.
inline std::optional<pthread_t> start_thread(const char* name, void (*body)(),
                                             std::size_t stack_size = 0) {
  pthread_attr_t attributes{};
  pthread_attr_init(&attributes);
  if (stack_size != 0) pthread_attr_setstacksize(&attributes, stack_size);
  sigset_t all{};
  sigset_t before{};
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const auto run = [](void* function) -> void* {
    reinterpret_cast<void (*)()>(function)();
    return nullptr;
  };
  pthread_t thread{};
  const int error = pthread_create(&thread, &attributes, run, reinterpret_cast<void*>(body));
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  pthread_attr_destroy(&attributes);
  if (error != 0) {
    errno = error;
    return std::nullopt;
  }
  pthread_setname_np(thread, name);
  return thread;
}

}  // namespace sluice
