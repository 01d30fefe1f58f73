#include "faultline/faults/mismatch.hpp"

namespace faultline {

std::vector<Signature> mismatched_calls(const Signature& intended, Mismatch what) {
  Signature wrong = intended;
  switch (what) {
    case Mismatch::kOp:
      wrong.op = intended.op == Op::kAllReduce ? Op::kBroadcast : Op::kAllReduce;
      break;
    case Mismatch::kSize:
    case Mismatch::kSendSize:
      wrong.size.count /= 2;
      break;
    case Mismatch::kDtype:
      wrong.type = intended.type == DataType::kFloat32 ? DataType::kBfloat16 : DataType::kFloat32;
      wrong.size.count = intended.elements() * width_of(wrong.type);
      break;
    case Mismatch::kSkip:
      return {};
    case Mismatch::kExtra:
      return {kBarrier, intended};
    case Mismatch::kOrder:
    case Mismatch::kSendOrder:
      break;
  }
  return {wrong};
}

}  // namespace faultline
