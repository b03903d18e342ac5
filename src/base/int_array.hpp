// Arrays of counts and displacements, in whichever width a form of a call spells them.
#pragma once

#include <cstring>
#include <type_traits>
#include <utility>
#include <vector>

#include "base/count.hpp"

namespace sluice {

class IntArray {
 public:
  explicit IntArray(const int* values) : narrow_(values) {}

  template <class Wide>
  explicit IntArray(const Wide* values) : wide_(values) {
    static_assert(sizeof(Wide) == sizeof(Count));
  }

  [[nodiscard]] bool is_null() const { return narrow_ == nullptr && wide_ == nullptr; }

  Count operator[](Count index) const {
    if (narrow_ != nullptr) return narrow_[index];
    Count value = 0;
    std::memcpy(&value, static_cast<const Count*>(wide_) + index, sizeof value);
    return value;
  }

  // Null unless the values exist in that width.
  template <class Pointer>
  [[nodiscard]] Pointer as() const {
    if constexpr (std::is_same_v<Pointer, const int*>) {
      return narrow_;
    } else {
      return static_cast<Pointer>(wide_);
    }
  }

 private:
  friend class OwnedInts;

  const int* narrow_ = nullptr;
  const void* wide_ = nullptr;
};

// One count that a call reads or writes through a pointer.
class Counter {
 public:
  explicit Counter(int* value) : narrow_(value) {}

  template <class Wide>
  explicit Counter(Wide* value) : wide_(value) {
    static_assert(sizeof(Wide) == sizeof(Count));
  }

  [[nodiscard]] bool is_null() const { return narrow_ == nullptr && wide_ == nullptr; }
  [[nodiscard]] bool is_int() const { return narrow_ != nullptr; }

  [[nodiscard]] Count get() const {
    return is_int() ? *narrow_ : IntArray(static_cast<const Count*>(wide_))[0];
  }

  // An int wraps.
  void set(Count value) const {
    if (is_int()) {
      *narrow_ = static_cast<int>(value);
    } else {
      std::memcpy(wide_, &value, sizeof value);
    }
  }

  // Null unless the value exists in that width.
  template <class Pointer>
  [[nodiscard]] Pointer as() const {
    if constexpr (std::is_same_v<Pointer, int*>) {
      return narrow_;
    } else {
      return static_cast<Pointer>(wide_);
    }
  }

 private:
  int* narrow_ = nullptr;
  void* wide_ = nullptr;
};

// Values that fit an int, kept in both widths so that any form of a call can take them.
class OwnedInts {
 public:
  OwnedInts() = default;

  // MPIs reject a null array even where it has no entries, hence the spare one.
  explicit OwnedInts(std::vector<int> values) : narrow_(std::move(values)) {
    narrow_.push_back(0);
    wide_.assign(narrow_.begin(), narrow_.end());
  }

  [[nodiscard]] IntArray view() const {
    IntArray array(narrow_.data());
    array.wide_ = wide_.data();
    return array;
  }

 private:
  std::vector<int> narrow_;
  std::vector<Count> wide_;
};

}  // namespace sluice
