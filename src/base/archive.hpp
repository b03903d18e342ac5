// Passes plain structs between processes as one line of printable text. A struct lists its members
// once, in `void fields(auto& archive) { archive(first, second); }`.
#pragma once

#include <charconv>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/count.hpp"

namespace sluice {

class ArchiveWriter {
 public:
  void operator()(const auto&... values) { (put(values), ...); }

  std::string line;

 private:
  template <class Value>
  void put(const Value& value) {
    if constexpr (std::is_class_v<Value>) {
      const_cast<Value&>(value).fields(*this);
    } else {
      line += std::to_string(static_cast<Count>(value)) + ',';
    }
  }

  void put(const std::string& letters) {
    for (const unsigned char letter : letters) {
      const bool is_plain = letter > ' ' && letter <= '~' && letter != ',' && letter != '%';
      line +=
          is_plain ? std::string(1, static_cast<char>(letter)) : '%' + std::to_string(letter) + ';';
    }
    line += ',';
  }

  template <class Value>
  void put(const std::vector<Value>& values) {
    put(values.size());
    for (const Value& value : values) put(value);
  }

  template <class Name, class Value>
  void put(const std::map<Name, Value>& values) {
    put(values.size());
    for (const auto& [name, value] : values) (*this)(name, value);
  }
};

class ArchiveReader {
 public:
  explicit ArchiveReader(std::string_view line) : rest_(line) {}

  void operator()(auto&... values) { (get(values), ...); }

  [[nodiscard]] bool is_whole() const { return is_sound_ && rest_.empty(); }

 private:
  static std::string_view cut(std::string_view& from, char mark) {
    const std::string_view first = from.substr(0, from.find(mark));
    from.remove_prefix(std::min(first.size() + 1, from.size()));
    return first;
  }

  std::string_view next_word() {
    is_sound_ = is_sound_ && rest_.find(',') != std::string_view::npos;
    return cut(rest_, ',');
  }

  Count number_in(std::string_view word) {
    Count number = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
    is_sound_ = is_sound_ && error == std::errc{} && end == word.data() + word.size();
    return number;
  }

  template <class Value>
  void get(Value& value) {
    if constexpr (std::is_class_v<Value>) {
      value.fields(*this);
    } else {
      value = static_cast<Value>(number_in(next_word()));
    }
  }

  void get(std::string& letters) {
    std::string_view word = next_word();
    for (letters = cut(word, '%'); !word.empty(); letters += cut(word, '%')) {
      letters += static_cast<char>(number_in(cut(word, ';')));
    }
  }

  template <class Value>
  void get(std::vector<Value>& values) {
    for (Count left = number_in(next_word()); left > 0 && is_sound_; --left) {
      get(values.emplace_back());
    }
  }

  template <class Name, class Value>
  void get(std::map<Name, Value>& values) {
    for (Count left = number_in(next_word()); left > 0 && is_sound_; --left) {
      Name name{};
      get(name);
      get(values[name]);
    }
  }

  std::string_view rest_;
  bool is_sound_ = true;
};

std::string packed(const auto& value) {
  ArchiveWriter writer;
  writer(value);
  return std::move(writer.line);
}

// Null if the line is cut short or garbled.
template <class Value>
std::optional<Value> unpacked(std::string_view line) {
  ArchiveReader reader(line);
  Value value{};
  reader(value);
  return reader.is_whole() ? std::optional(std::move(value)) : std::nullopt;
}

}  // namespace sluice
