#include "emu/record/code_map.hpp"

#include <algorithm>
#include <limits>

namespace emucov {

void CodeMap::map(std::uint64_t begin, std::uint64_t end, std::shared_ptr<const ElfFile> file, std::uint64_t bias) {
    unmap(begin, end);
    // A library that is opened again and again is one module.
    auto source = std::ranges::find_if(sources_, [&](const Source& known) {
        return known.file == file ||
               (known.file != nullptr && known.file->path() == file->path() && known.file->hash() == file->hash());
    });
    if (source == sources_.end()) {
        source = sources_.insert(source, Source{std::move(file)});
    }
    if (begin < end) {
        mappings_[begin] = {begin, end, source->file.get(), bias,
                            static_cast<std::uint32_t>(source - sources_.begin())};
    }
}

void CodeMap::unmap(std::uint64_t begin, std::uint64_t end) {
    for (const std::uint64_t edge : {begin, end}) {
        if (Mapping upper = mapping_at(edge); upper.file != nullptr && upper.begin < edge) {
            mappings_.at(upper.begin).end = edge;
            upper.begin = edge;
            mappings_.emplace(edge, upper);
        }
    }
    mappings_.erase(mappings_.lower_bound(begin), mappings_.lower_bound(end));
}

CodeMap::Mapping CodeMap::mapping_at(std::uint64_t address) const {
    const auto above = mappings_.upper_bound(address);
    Mapping gap{0, above == mappings_.end() ? std::numeric_limits<std::uint64_t>::max() : above->first};
    if (above != mappings_.begin()) {
        const Mapping& below = std::prev(above)->second;
        if (address < below.end) {
            return below;
        }
        gap.begin = below.end;
    }
    return gap;
}

std::uint32_t CodeMap::generated_module(std::uint64_t address, Bytes instruction) {
    const std::string bytes(instruction.begin(), instruction.end());
    const auto [entry, is_new] = generated_modules_.try_emplace({address, bytes});
    if (!is_new) {
        return entry->second;
    }
    std::uint32_t generation = 0;
    for (std::size_t offset = 0; offset < bytes.size(); ++offset) {
        generation = std::max(generation, generations_of_byte_[address + offset]);
    }
    for (std::size_t offset = 0; offset < bytes.size(); ++offset) {
        generations_of_byte_[address + offset] = generation + 1;
    }
    if (generation == generations_.size()) {
        generations_.push_back(static_cast<std::uint32_t>(sources_.size()));
        sources_.emplace_back();
    }
    entry->second = generations_[generation];
    sources_[entry->second].generated.emplace(address, bytes);
    return entry->second;
}

} // namespace emucov
