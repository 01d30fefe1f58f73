// Reads Python's pickle format, as far as it holds plain data: numbers, text, lists, tuples and dicts. An opcode
// that would import or call something is refused, so a dump from a stranger cannot run code.
#include <fmt/core.h>

#include "faultline/core/error.hpp"
#include "faultline/core/pickle_opcodes.hpp"
#include "faultline/detectors/flight/plain_data.hpp"

namespace faultline::flight {
namespace {

using Id = PlainData::Id;
using Kind = PlainData::Kind;
using pickle::Opcode;

constexpr std::size_t kLongestStack = 16 << 20;

// GLOBAL, STACK_GLOBAL, REDUCE, BUILD, INST, OBJ, NEWOBJ, NEWOBJ_EX, the three EXTs and the two PERSIDs.
constexpr std::string_view kOpcodesOfCode = "c\x93Rbio\x81\x92\x82\x83\x84PQ";

class Unpickler {
 public:
  Unpickler(std::string_view bytes, PlainData& data) : bytes_(bytes), size_(bytes.size()), data_(data) {}

  Id run() {
    while (true) {
      if (skip_if(pickle::kBeforeRanges) || skip_if(pickle::kAfterRanges)) continue;
      const auto opcode = static_cast<Opcode>(take(1)[0]);
      if (opcode == Opcode::kStop) return top();
      obey(opcode);
    }
  }

 private:
  void obey(Opcode opcode) {
    using enum Opcode;
    switch (opcode) {
      case kProtocol:
      case kFrame:
        return static_cast<void>(take(opcode == kFrame ? 8 : 1));
      case kNone:
      case kFloat:  // no figure that is read has a fraction
        take(opcode == kFloat ? 8 : 0);
        return push(PlainData::kNone);
      case kTrue:
      case kFalse:
        return push(data_.add_number(opcode == kTrue ? 1 : 0));
      case kByte:
      case kShort:
        return push(data_.add_number(static_cast<std::int64_t>(take_unsigned(opcode == kByte ? 1 : 2))));
      case kInt:
      case kLong:
        return push(data_.add_number(take_signed(opcode == kInt ? 4 : take_unsigned(1))));
      case kShortText:
      case kShortString:
      case kShortBytes:
        return push(data_.add_text(take(take_unsigned(1))));
      case kText:
      case kString:
      case kBytes:
        return push(data_.add_text(take(take_unsigned(4))));
      case kMark:
        if (marks_.size() == kDeepest) throw InputError("it nests deeper than 64 levels");
        return marks_.push_back(stack_.size());
      case kEmptyMap:
      case kEmptyList:
      case kEmptySet:
      case kEmptyTuple:
        return push(data_.add_container(opcode == kEmptyMap ? Kind::kMap : Kind::kList));
      case kAppend:
      case kSetItem:
        return add_to_container(opcode == kAppend ? 1 : 2);
      case kAppends:
      case kAddItems:
      case kSetItems:
        return add_to_container(count_since_mark());
      case kTuple:
        return make_tuple(count_since_mark());
      case kTuple1:
      case kTuple2:
      case kTuple3:
        return make_tuple(static_cast<std::size_t>(opcode) - static_cast<std::size_t>(kTuple1) + 1);
      case kGet:
      case kLongGet:
        return recall(take_unsigned(opcode == kGet ? 1 : 4));
      case kPut:
      case kLongPut:
        return remember(take_unsigned(opcode == kPut ? 1 : 4));
      case kMemoize:
        return remember(memo_.size());
      default:
        refuse(static_cast<char>(opcode));
    }
  }

  void recall(std::uint64_t index) {
    require(index < memo_.size());
    push(memo_[index]);
  }

  void remember(std::uint64_t index) {
    require(index < size_);
    if (index >= memo_.size()) memo_.resize(index + 1);
    memo_[index] = top();
  }

  [[noreturn]] static void refuse(char opcode) {
    if (kOpcodesOfCode.find(opcode) != std::string_view::npos)
      throw InputError(
          "it names a class or a function, which no dump does; it is refused, and nothing in it was run");
    throw InputError(fmt::format("it is damaged, or no pickle of plain data (opcode {:#04x})",
                                 static_cast<unsigned char>(opcode)));
  }

  static void require(bool holds) {
    if (!holds) throw InputError("it is damaged");
  }

  std::string_view take(std::uint64_t count) {
    if (count > bytes_.size()) throw InputError("it is cut short");
    const std::string_view taken = bytes_.substr(0, count);
    bytes_.remove_prefix(count);
    return taken;
  }

  bool skip_if(std::string_view expected) {
    return !bytes_.empty() && bytes_.front() == expected.front() && bytes_.starts_with(expected) &&
           !take(expected.size()).empty();
  }

  /// Little-endian. Bytes beyond the eighth are dropped.
  std::uint64_t take_unsigned(std::uint64_t count) {
    const std::string_view bytes = take(count);
    std::uint64_t value = 0;
    for (std::size_t i = count; i-- > 0;) value = value << 8 | static_cast<unsigned char>(bytes[i]);
    return value;
  }

  std::int64_t take_signed(std::uint64_t count) {
    const std::uint64_t unused_bits = count > 0 && count < 8 ? 64 - 8 * count : 0;
    return static_cast<std::int64_t>(take_unsigned(count) << unused_bits) >> unused_bits;
  }

  void push(Id value) {
    require(stack_.size() < kLongestStack);
    stack_.push_back(value);
  }

  Id top() const {
    require(!stack_.empty());
    return stack_.back();
  }

  std::size_t count_since_mark() {
    require(!marks_.empty() && marks_.back() <= stack_.size());
    const std::size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return count;
  }

  void move_into(Id container, std::size_t count) {
    for (std::size_t i = stack_.size() - count; i < stack_.size(); ++i) data_.append(container, stack_[i]);
    stack_.resize(stack_.size() - count);
  }

  void add_to_container(std::size_t count) {
    require(count < stack_.size());
    move_into(stack_[stack_.size() - count - 1], count);
  }

  void make_tuple(std::size_t count) {
    require(count <= stack_.size());
    const Id tuple = data_.add_container(Kind::kList);
    move_into(tuple, count);
    push(tuple);
  }

  std::string_view bytes_;
  std::size_t size_;
  PlainData& data_;
  std::vector<Id> stack_;
  std::vector<std::size_t> marks_;
  std::vector<Id> memo_;
};

}  // namespace

Id parse_pickle(std::string_view bytes, PlainData& data) { return Unpickler(bytes, data).run(); }

}  // namespace faultline::flight
