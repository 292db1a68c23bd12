// A compiler splits a coroutine into a part that starts it, one that resumes it and one that destroys it. Each part has
// the lines of the whole source but only some of its code, and returns at a suspension, not at the end of the source.
// Rust makes one function of an `async` body, which each poll enters at its start and leaves in the same way.

#include "report/verdicts/coroutines.hpp"

#include <algorithm>

namespace emucov {
namespace {

bool has_suspension(Tokens tokens) {
    const auto is_suspension = [](const Token& token, const Token& next) {
        return token.text == "co_await" || token.text == "co_yield" || (token.text == "." && next.text == "await");
    };
    return std::ranges::adjacent_find(tokens, is_suspension) != tokens.end();
}

/// No path goes through a test that this part lacks.
void forget_absent_tests(const CopyEvidence& evidence, std::vector<Verdict>& verdicts) {
    const std::vector<FlowNode>& nodes = evidence.graph->nodes;
    for (std::uint32_t node = 0; node < nodes.size(); ++node) {
        if (nodes[node].is_fork() && (!evidence.nodes[node].has_code || evidence.nodes[node].max_count == 0)) {
            verdicts[node] = {};
            for (const std::uint32_t outcome : nodes[node].successors) {
                verdicts[outcome] = {};
            }
        }
    }
}

/// A coroutine may never be resumed, so the paths through a suspension prove nothing of a statement that ran no
/// instruction in this part.
void doubt_what_follows_suspensions(const CopyEvidence& evidence, bool is_resumed, std::vector<Verdict>& verdicts) {
    bool may_have_suspended = is_resumed;
    for (std::uint32_t node = 0; node < verdicts.size(); ++node) {
        const FlowNode& written = evidence.graph->nodes[node];
        if (written.kind != FlowNode::Kind::Statement && !written.is_fork()) {
            continue;
        }
        const bool is_suspension = suspends(*evidence.graph, written);
        const NodeEvidence& seen = evidence.nodes[node];
        const bool needs_code = seen.needs_code && !is_suspension;
        if (!written.is_fork() && seen.max_count == 0 && (may_have_suspended || needs_code)) {
            verdicts[node] = {.may_have_run = verdicts[node].may_have_run && !needs_code};
        } else if (written.is_fork() && seen.max_count == 0 && may_have_suspended) {
            verdicts[node] = {.may_have_run = verdicts[node].may_have_run};
            for (const std::uint32_t outcome : written.successors) {
                verdicts[outcome] = {.may_have_run = verdicts[outcome].may_have_run};
            }
        } else if (!written.is_fork() && seen.has_call && seen.max_call_count != 0 && !verdicts[node].ran) {
            // Clang may inline the part that resumes, which then starts in the middle of the source.
            verdicts[node] = {seen.max_call_count, true, true};
        }
        may_have_suspended |= is_suspension;
        // Each resumption counts as one more pass.
        verdicts[node].count = may_have_suspended && !seen.has_call ? 0 : verdicts[node].count;
    }
}

} // namespace

bool suspends(const FlowGraph& graph, const FlowNode& node) {
    return has_suspension(graph.tokens.subspan(node.first, node.last - node.first));
}

void correct_coroutine_part(const CopyEvidence& evidence, bool is_resumed, std::vector<Verdict>& verdicts) {
    const FlowGraph& graph = *evidence.graph;
    if (!has_suspension(graph.tokens.subspan(graph.first, graph.last - graph.first))) {
        return;
    }
    if (evidence.optimised) {
        doubt_what_follows_suspensions(evidence, is_resumed, verdicts);
    } else {
        forget_absent_tests(evidence, verdicts);
    }
}

} // namespace emucov
