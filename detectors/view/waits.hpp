#pragma once

#include "faultline/detectors/view/job_view.hpp"
#include "faultline/detectors/view/wait_graph.hpp"

namespace faultline {

/// The op that a rank's program is blocked on, or null.
const CommunicatorReport* blocking_op(const Report& report);

/// It is a send or a receive with known peers, and so neither a collective nor part of an all-to-all.
inline bool names_peers(const Call& call) { return call.send_to != kNoRank || call.receive_from != kNoRank; }

/// The host has enqueued an op, and no kernel has begun it.
bool has_unstarted_op(const Report& report);

bool has_pending_send(const Lane& lane);
bool has_pending_receive(const Lane& lane);

/// Whether a message that the rank has begun to send on that lane has not arrived.
bool has_message_on_wire(const JobView& view, Rank rank, int communicator, const Lane& lane);

/// The waits of the `stuck` ranks for those who have not come to their op.
WaitGraph waits_of(const JobView& view, const Ranks& stuck);

/// Adds their waits for peers who have come, but do not post the next message.
void add_waits_for_messages(const JobView& view, const Ranks& stuck, WaitGraph& graph);

}  // namespace faultline
