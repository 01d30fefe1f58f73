#pragma once

#include <string_view>

namespace faultline::pickle {

/// The opcodes of plain data in protocols 2 to 5, as Python's pickletools lists them.
enum class Opcode : unsigned char {
  kProtocol = 0x80,
  kFrame = 0x95,
  kStop = '.',
  kMark = '(',

  kNone = 'N',
  kTrue = 0x88,
  kFalse = 0x89,
  kByte = 'K',
  kShort = 'M',
  kInt = 'J',
  kLong = 0x8a,
  kFloat = 'G',
  kShortText = 0x8c,
  kText = 'X',
  kShortString = 'U',
  kString = 'T',
  kShortBytes = 'C',
  kBytes = 'B',

  kEmptyMap = '}',
  kEmptyList = ']',
  kEmptyTuple = ')',
  kEmptySet = 0x8f,
  kAppend = 'a',
  kAppends = 'e',
  kSetItem = 's',
  kSetItems = 'u',
  kAddItems = 0x90,
  kTuple = 't',
  kTuple1 = 0x85,
  kTuple2 = 0x86,
  kTuple3 = 0x87,

  kPut = 'q',
  kLongPut = 'r',
  kMemoize = 0x94,
  kGet = 'h',
  kLongGet = 'j'
};

/// Every rank's dump must list all members of its groups, which grows with the square of the job. So our own dumps
/// give a large group as a list of [start, stop, step]. These bytes around that list make Python load it as the
/// text that PyTorch's tool expects: str(list(chain(*starmap(range, LIST)))).
constexpr std::string_view kBeforeRanges =
    "cbuiltins\nstr\ncbuiltins\nlist\ncitertools\nchain\ncbuiltins\ntuple\ncitertools\nstarmap\ncbuiltins\nrange"
    "\n";
constexpr std::string_view kAfterRanges = "\x86R\x85RR\x85R\x85R";

}  // namespace faultline::pickle
