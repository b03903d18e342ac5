#include "call.h"

#include <dlfcn.h>

#include <cctype>
#include <stdexcept>
#include <tuple>

namespace {

void* find(const std::string& name) { return dlsym(RTLD_DEFAULT, ("MPI_" + name).c_str()); }

}  // namespace

Arguments operator+(Arguments left, const Arguments& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

bool available(const std::string& name) { return find(name) != nullptr; }

int call(const std::string& name, const Arguments& arguments) {
  void* const function = find(name);
  if (function == nullptr) {
    throw std::runtime_error("there is no MPI_" + name);
  }
  std::array<std::intptr_t, 13> words{};
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    words.at(i) = arguments[i].value;
  }
  const auto invoke = [function](auto... word) {
    return reinterpret_cast<int (*)(decltype(word)...)>(function)(word...);
  };
  return std::apply(invoke, words);
}

std::string Form::of(std::string name) const {
  if (mode == Mode::nonblocking) {
    name[0] = static_cast<char>(std::tolower(name[0]));
    name.insert(0, "I");
  }
  return name + (mode == Mode::persistent ? "_init" : "") + (large_count ? "_c" : "");
}

std::vector<Form> forms_of(const std::string& name) {
  std::vector<Form> forms;
  for (const Mode mode : {Mode::blocking, Mode::nonblocking, Mode::persistent}) {
    for (const bool large_count : {false, true}) {
      if (const Form form{mode, large_count}; available(form.of(name))) {
        forms.push_back(form);
      }
    }
  }
  return forms;
}

std::string either_width(Random& random, const std::string& name) {
  return random.one_in(2) && available(name + "_c") ? name + "_c" : name;
}

Integers::Integers(std::initializer_list<Count> numbers) {
  for (const Count number : numbers) {
    push_back(number);
  }
}

void Integers::push_back(Count number) {
  narrow_.push_back(static_cast<int>(number));
  wide_.push_back(number);
}

Word Integers::as(bool wide) const { return wide ? Word(wide_.data()) : Word(narrow_.data()); }
