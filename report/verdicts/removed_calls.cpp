// A small function may leave no trace where it is called. `make_tag(3)` becomes a constant, and an empty hook becomes
// nothing. DWARF then has no inlined copy, and the function's own body, if it has one, never runs. Only the source of
// the caller says that there was a call.
//
// A call gives no more than a name. If that can mean only one function, and the call was reached, the function ran as
// far as its first fork. In all other cases, whatever can have run without any code is undecided.

#include "report/verdicts/removed_calls.hpp"

#include <algorithm>

namespace emucov {
namespace {

/// For each node, whether it comes no later than the function's first fork, or first macro that may jump.
std::vector<bool> opening_of(const FlowGraph& graph, bool ends_at_call) {
    std::vector<bool> opening(graph.nodes.size());
    for (std::uint32_t index = FlowGraph::entry; !opening[index];) {
        opening[index] = true;
        const FlowNode& node = graph.nodes[index];
        if (node.successors.size() == 1 && !node.may_jump && (!ends_at_call || node.callees.empty())) {
            index = node.successors.front();
        }
    }
    return opening;
}

/// Whether a node calls a function by its bare name, outside any macro. A member's name may be that of any class.
bool calls_plainly(const FlowGraph& graph, std::uint32_t index, std::string_view name) {
    constexpr std::uint32_t longest_node = 500;
    const FlowNode& node = graph.nodes[index];
    for (std::uint32_t at = node.first; at < std::min(node.last, node.first + longest_node); ++at) {
        if (graph.tokens[at].text != name || graph.use_of(at).node != index || graph.use_of(at).in_macro ||
            graph.tokens[at + 1].text != "(") {
            continue;
        }
        // `Type name(arguments)` declares a variable, and a constructor's `name(arguments)` initialises a member.
        const Token& before = graph.tokens[at - 1];
        const bool initialises =
            at == node.first ? !node.is_fork() && is_among(graph.tokens[graph.tokens[at + 1].partner + 1].text, " , { ")
                             : before.is_name() && !is_among(before.text, " return if while match else in ");
        if (!initialises && !is_among(before.text, " . -> :: > >> ")) {
            return true;
        }
    }
    return false;
}

PathSearch::Paths paths_to_exit(const FlowGraph& graph, std::vector<int> costs) {
    const auto end_cost = [](std::uint32_t node) { return node == FlowGraph::exit ? 0 : PathSearch::impossible; };
    return PathSearch(graph, std::move(costs)).find(FlowGraph::entry, end_cost);
}

} // namespace

RemovedCalls::RemovedCalls(const DebugInfo& info, ParsedSources& parsed, BinarySources& sources,
                           const RemovedFunctions& removed)
    : info_(info), parsed_(parsed), sources_(sources) {
    for (const RemovedFunctions::Removed& each : removed.all()) {
        removed_[info.functions[each.function].name].push_back(each);
    }
}

void RemovedCalls::add_entries(ParsedFunction& function, std::uint64_t entries) {
    const std::vector<bool> opening = opening_of(function.graph, true);
    for (std::size_t node = 0; node < function.nodes.size(); ++node) {
        function.nodes[node].verdict += opening[node] ? Verdict{entries, true, true} : Verdict{.may_have_run = true};
    }
    function.folded_with = "it and an identical function";
}

void RemovedCalls::add(const ParsedFunction& caller, std::uint32_t node, std::string_view name, Verdict verdict) {
    if (verdict.ran && !calls_plainly(caller.graph, node, name)) {
        verdict = {.may_have_run = true};
    }
    tokens_[caller.file] = caller.graph.tokens;
    Verdict& known = calls_[{name, caller.file}];
    if (std::pair(verdict.may_have_run, verdict.ran) > std::pair(known.may_have_run, known.ran)) {
        pending_.emplace_back(name, caller.file);
    }
    // Its code may have been merged with that of another call, and counted there. So the counts are not added.
    known = {std::max(known.count, verdict.count), known.ran || verdict.ran, true};
}

void RemovedCalls::add_copy(const ParsedFunction& function, const MachineGraph& machine, const CopyEvidence& evidence,
                            std::span<const Verdict> verdicts, const Inlined& inlined) {
    std::set<std::string_view> called;
    for (const CopyEvidence::Anchor& anchor :
         verdicts.empty() ? std::span<const CopyEvidence::Anchor>() : evidence.anchors) {
        if (anchor.own && anchor.is_call && machine.code.steps[anchor.index].count != 0) {
            called.insert(machine.callee(anchor.index));
        }
    }
    for (std::uint32_t node = 0; node < verdicts.size(); ++node) {
        const FlowNode& written = function.graph.nodes[node];
        // Test frameworks wrap calls in macros. `assert` drops its argument when it is turned off.
        if (!verdicts[node].may_have_run || (written.has_macro && std::ranges::count(written.callees, "assert") != 0)) {
            continue;
        }
        const bool is_accounted_for = !written.has_macro && evidence.nodes[node].has_call;
        for (const std::string_view name : written.callees) {
            if (!inlined.contains({node, name}) && !called.contains(name) &&
                (!is_accounted_for || removed_.contains(name))) {
                add(function, node, name, verdicts[node]);
            }
        }
    }
}

/// The paths through a function that need neither an out-of-line call nor a store, and so can have run without any
/// machine code. If the function has no code at all, its stores have evidently gone to its caller's registers.
PathSearch::Paths RemovedCalls::traceless_paths(const ParsedFunction& function, int depth) {
    constexpr int deepest = 16;
    const auto may_vanish = [&](std::string_view name) {
        const auto [known, is_new] = may_vanish_.try_emplace(name);
        if (is_new && depth < deepest) {
            known->second =
                removed_.contains(name) || std::ranges::any_of(named_[name], [&](const ParsedFunction* callee) {
                    return callee != nullptr && !traceless_paths(*callee, depth + 1).ends.empty();
                });
        }
        return known->second;
    };
    std::vector<int> costs;
    for (std::size_t index = 0; index < function.nodes.size(); ++index) {
        const FlowNode& node = function.graph.nodes[index];
        const bool leaves_trace =
            (function.calls_out_of_line[index] && !std::ranges::all_of(node.callees, may_vanish)) ||
            (node.has_effect && node.callees.empty() && !function.was_removed);
        costs.push_back(leaves_trace ? PathSearch::impossible : 0);
    }
    return paths_to_exit(function.graph, std::move(costs));
}

void RemovedCalls::revise(ParsedFunction& function, const Verdict& call) {
    const Verdict& entry = function.nodes[FlowGraph::entry].verdict;
    if (entry.ran || (entry.may_have_run && !call.ran)) {
        return;
    }
    PathSearch::Paths paths = traceless_paths(function, 0);
    // A function that was surely called, and has no code at all, had its own calls evaluated too.
    if (paths.ends.empty() && function.was_removed && call.ran) {
        paths = paths_to_exit(function.graph, std::vector<int>(function.nodes.size()));
    }
    if (paths.ends.empty()) {
        return;
    }
    function.was_evaluated = true;
    paths.on_some.push_back(FlowGraph::entry);
    const std::vector<bool> opening = opening_of(function.graph, false);
    const bool needs_no_code = std::ranges::count_if(function.graph.nodes, &FlowNode::is_fork) == 0 ||
                               std::ranges::none_of(function.graph.nodes, &FlowNode::has_effect);
    for (const std::uint32_t node : paths.on_some) {
        // The call of an `async fn` runs none of its body.
        const bool has_run = needs_no_code && opening[node] && (node == FlowGraph::entry || !function.is_async);
        const Verdict verdict = has_run ? call : Verdict{.may_have_run = true};
        function.nodes[node].verdict += verdict;
        for (const std::string_view name : function.graph.nodes[node].callees) {
            add(function, node, name, verdict);
        }
    }
}

/// No statement names a destructor. An empty one may be replaced by that of its base class, in every call and in the
/// table of virtual functions. It is undecided if a constructor of its class may have run.
void RemovedCalls::open_empty_destructors() {
    const auto may_have_run = [](const ParsedFunction* function) {
        return function != nullptr && function->nodes[FlowGraph::entry].verdict.may_have_run;
    };
    for (const auto& [name, functions] : named_) {
        const auto constructors = name.starts_with('~') ? named_.find(name.substr(1)) : named_.end();
        if (constructors == named_.end() || std::ranges::none_of(constructors->second, may_have_run)) {
            continue;
        }
        for (ParsedFunction* function : functions) {
            if (function != nullptr && function->optimised && !may_have_run(function) &&
                std::ranges::none_of(function->graph.nodes, &FlowNode::has_text)) {
                function->was_evaluated = function->nodes[FlowGraph::entry].verdict.may_have_run = true;
            }
        }
    }
}

bool RemovedCalls::is_ambiguous(const Call& call, const ParsedFunction& callee) {
    return callee.is_method ||
           name_uses_.is_ambiguous(call.first, tokens_[call.second], callee.graph.tokens, callee.language);
}

void RemovedCalls::parse_removed(std::string_view name, bool is_called) {
    const auto found = removed_.find(name);
    if (found == removed_.end()) {
        return;
    }
    std::erase_if(found->second, [&](const RemovedFunctions::Removed& removed) {
        if (removed.needs_call && !is_called) {
            return false;
        }
        if (ParsedFunction* parsed = parsed_.find(removed.function, {})) {
            parsed->was_removed = !parsed->has_copy;
            parsed->is_method = removed.is_method;
            named_[name].insert(parsed);
            if (removed.implements_trait && info_.units[info_.functions[removed.function].unit].optimised) {
                revise(*parsed, {.may_have_run = true});
            }
        }
        return true;
    });
}

void RemovedCalls::finish() {
    std::set<std::uint32_t> main_files;
    for (const DebugUnit& unit : info_.units) {
        main_files.insert(sources_.index_of(unit.main_file));
    }
    for (std::uint32_t function = 0; function < info_.functions.size(); ++function) {
        const std::string_view name = info_.functions[function].name;
        if (parsed_.is_known(function)) {
            named_[name].insert(parsed_.find(function, {}));
        }
    }
    for (const auto& [name, functions] : removed_) {
        parse_removed(name, false);
    }
    while (!pending_.empty()) {
        const auto [name, file] = pending_.back();
        pending_.pop_back();
        parse_removed(name, true);
        const std::set<ParsedFunction*>& functions = named_[name];
        for (ParsedFunction* function : functions) {
            // If several functions have the name, only those without forks or calls, such as accessors, are likely to
            // have compiled to nothing, or those of which nothing is left.
            const auto is_trivial = [](const FlowNode& node) { return !node.is_fork() && node.callees.empty(); };
            const bool may_be_called =
                function != nullptr &&
                (function->was_removed ||
                 (function->has_copy &&
                  (functions.size() == 1 || std::ranges::all_of(function->graph.nodes, is_trivial))));
            if (!may_be_called) {
                continue;
            }
            // Another unit may have a static function of that name, of which nothing is left at all.
            const bool is_the_callee =
                functions.size() == 1 && (function->file == file || !main_files.contains(function->file)) &&
                !function->nodes[FlowGraph::entry].verdict.ran && !is_ambiguous({name, file}, *function);
            revise(*function, is_the_callee ? calls_[{name, file}] : Verdict{.may_have_run = true});
        }
    }
    open_empty_destructors();
}

} // namespace emucov
