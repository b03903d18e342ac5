#pragma once

#include <pthread.h>

#include <csignal>
#include <thread>

namespace sluice {

// The thread inherits a full signal mask, so that the program's signals go where they went.
std::thread start_thread(const char* name, auto body) {
  sigset_t all{};
  sigset_t before{};
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  std::thread thread(body);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  pthread_setname_np(thread.native_handle(), name);
  return thread;
}

}  // namespace sluice
