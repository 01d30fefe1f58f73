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
      if (!read_value(opcode) && !build(opcode) && !remember(opcode)) refuse(static_cast<char>(opcode));
    }
  }

 private:
  bool read_value(Opcode opcode) {
    switch (opcode) {
      case Opcode::kNone:
        return push(PlainData::kNone);
      case Opcode::kTrue:
        return push(data_.add_number(1));
      case Opcode::kFalse:
        return push(data_.add_number(0));
      case Opcode::kByte:
        return push(data_.add_number(static_cast<std::int64_t>(take_unsigned(1))));
      case Opcode::kShort:
        return push(data_.add_number(static_cast<std::int64_t>(take_unsigned(2))));
      case Opcode::kInt:
        return push(data_.add_number(take_signed(4)));
      case Opcode::kLong:
        return push(data_.add_number(take_signed(take_unsigned(1))));
      // No figure that is read has a fraction.
      case Opcode::kFloat:
        return skip(8) && push(PlainData::kNone);
      case Opcode::kShortText:
      case Opcode::kShortString:
      case Opcode::kShortBytes:
        return push(data_.add_text(take(take_unsigned(1))));
      case Opcode::kText:
      case Opcode::kString:
      case Opcode::kBytes:
        return push(data_.add_text(take(take_unsigned(4))));
      case Opcode::kProtocol:
        return skip(1);
      case Opcode::kFrame:
        return skip(8);
      default:
        return false;
    }
  }

  bool build(Opcode opcode) {
    switch (opcode) {
      case Opcode::kMark:
        if (marks_.size() == kDeepest) throw InputError("it nests deeper than 64 levels");
        marks_.push_back(stack_.size());
        return true;
      case Opcode::kEmptyMap:
        return push(data_.add_container(Kind::kMap));
      case Opcode::kEmptyList:
      case Opcode::kEmptySet:
      case Opcode::kEmptyTuple:
        return push(data_.add_container(Kind::kList));
      case Opcode::kAppend:
        return add_to_container(1);
      case Opcode::kSetItem:
        return add_to_container(2);
      case Opcode::kAppends:
      case Opcode::kAddItems:
      case Opcode::kSetItems:
        return add_to_container(count_since_mark());
      case Opcode::kTuple:
        return make_tuple(count_since_mark());
      case Opcode::kTuple1:
        return make_tuple(1);
      case Opcode::kTuple2:
        return make_tuple(2);
      case Opcode::kTuple3:
        return make_tuple(3);
      default:
        return false;
    }
  }

  bool remember(Opcode opcode) {
    if (opcode == Opcode::kGet || opcode == Opcode::kLongGet) {
      const std::uint64_t index = take_unsigned(opcode == Opcode::kGet ? 1 : 4);
      require(index < memo_.size());
      return push(memo_[index]);
    }
    if (opcode != Opcode::kPut && opcode != Opcode::kLongPut && opcode != Opcode::kMemoize) return false;
    const std::uint64_t index =
        opcode == Opcode::kMemoize ? memo_.size() : take_unsigned(opcode == Opcode::kPut ? 1 : 4);
    require(index < size_);
    if (index >= memo_.size()) memo_.resize(index + 1);
    memo_[index] = top();
    return true;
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

  bool skip(std::uint64_t count) { return take(count).size() == count; }

  bool skip_if(std::string_view expected) {
    return !bytes_.empty() && bytes_.front() == expected.front() && bytes_.starts_with(expected) &&
           skip(expected.size());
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

  bool push(Id value) {
    require(stack_.size() < kLongestStack);
    stack_.push_back(value);
    return true;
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

  bool add_to_container(std::size_t count) {
    require(count < stack_.size());
    move_into(stack_[stack_.size() - count - 1], count);
    return true;
  }

  bool make_tuple(std::size_t count) {
    require(count <= stack_.size());
    const Id tuple = data_.add_container(Kind::kList);
    move_into(tuple, count);
    return push(tuple);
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
