#include "fem/text.hpp"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <string>

namespace varilens::fem {
namespace {

bool separates(char c) { return c == ' ' || c == '\n' || c == ',' || c == '\r' || c == '\t'; }

// Each parse returns the end of the number, or `first` if there is none.
const char* parse(const char* first, const char* last, std::int64_t& number) {
  const auto [end, error] = std::from_chars(first, last, number);
  return error == std::errc() ? end : first;
}

const char* parse(const char* first, const char* last, double& number) {
#if defined(__cpp_lib_to_chars)
  if (const auto [end, error] = std::from_chars(first, last, number); error == std::errc()) return end;
#endif
  // Apple's library lacks the above, which also refuses a number that underflows.
  const std::string word(first, std::find_if(first, last, separates));
  char* end = nullptr;
  number = std::strtod(word.c_str(), &end);
  return first + (end - word.c_str());
}

[[noreturn]] void refuse(const char* first, const char* last, bool whole) {
  std::string word(first, std::find_if(first, std::min(last, first + 40), separates));
  std::ranges::replace_if(word, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  throw std::invalid_argument("it has '" + word + "' where a " + (whole ? "whole " : "") + "number belongs");
}

}  // namespace

template <class T>
Lines<T> parse_numbers(std::string_view text, Execution& execution) {
  Lines<T> lines;
  lines.numbers.reserve(text.size() / 4);
  const char* const last = text.data() + text.size();
  for (const char* at = text.data(); at < last; at += at < last) {
    const std::size_t before = lines.numbers.size();
    for (int commas = 1; at < last && *at != '\n';) {
      if (separates(*at)) {
        commas += *at++ == ',';
        continue;
      }
      require(commas < 2, "it has an empty field where a number belongs");
      const char* const first = at + (*at == '+');
      const char* const end = parse(first, last, lines.numbers.emplace_back());
      if (end == first || (end < last && !separates(*end))) refuse(at, last, std::is_integral_v<T>);
      at = end;
      commas = 0;
    }
    if (lines.numbers.size() == before) continue;
    lines.counts.push_back(static_cast<std::int32_t>(lines.numbers.size() - before));
    if (lines.counts.size() % 65536 == 0) execution.checkpoint();
  }
  return lines;
}

template Lines<std::int64_t> parse_numbers(std::string_view, Execution&);
template Lines<double> parse_numbers(std::string_view, Execution&);

}  // namespace varilens::fem
