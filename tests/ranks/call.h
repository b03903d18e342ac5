// Calls MPI functions by name. One description then serves all the forms of a call, and one object
// file serves MPIs with and without the newer calls.
#pragma once

#include <array>
#include <string>
#include <type_traits>
#include <vector>

#include "world.h"

// 64-bit Linux passes each integer or pointer in a word of its own, whatever its type.
struct Word {
  template <class T>
  requires std::is_integral_v<T> || std::is_enum_v<T> Word(T number) : value(number) {}
  Word(const void* pointer) : value(reinterpret_cast<std::intptr_t>(pointer)) {}
  Word(const Comm& comm) : Word(comm.handle) {}

  std::intptr_t value;
};
using Arguments = std::vector<Word>;

Arguments operator+(Arguments left, const Arguments& right);

// Names leave out "MPI_".
bool available(const std::string& name);
int call(const std::string& name, const Arguments& arguments);

enum class Mode { blocking, nonblocking, persistent };

struct Form {
  Mode mode = Mode::blocking;
  bool large_count = false;

  // From "Bcast": "Ibcast", "Bcast_init_c" and so on.
  [[nodiscard]] std::string of(std::string name) const;
};

// The forms of a call that this process has.
std::vector<Form> forms_of(const std::string& name);

// The _c form of a name half of the time, if there is one.
std::string either_width(Random& random, const std::string& name);

// An array of counts or displacements, for int and _c forms alike.
class Integers {
 public:
  Integers() = default;
  Integers(std::initializer_list<Count> numbers);
  void push_back(Count number);
  [[nodiscard]] Word as(bool wide) const;

 private:
  std::vector<int> narrow_;
  std::vector<Count> wide_;
};
