#include "loader/elf_overlays.hpp"

#include "support/error.hpp"

#include <algorithm>

namespace emucov {

std::vector<std::size_t> find_overlays(const ElfHeaders& headers) {
    constexpr std::size_t most_overlays = 256;
    const std::vector<Section>& sections = headers.sections;
    std::vector<std::size_t> code;
    for (std::size_t index = 0; index < sections.size(); ++index) {
        const Section& section = sections[index];
        if (section.allocated && section.executable && section.has_bytes && section.size != 0) {
            code.push_back(index);
        }
    }
    std::ranges::stable_sort(code, {}, [&](std::size_t index) { return sections[index].address; });

    std::vector<std::size_t> overlays;
    std::uint64_t furthest_end = 0;
    for (std::size_t place = 0; place < code.size(); ++place) {
        const Section& section = sections[code[place]];
        const std::uint64_t end = section.address + section.size;
        if (section.address < furthest_end || (place + 1 < code.size() && sections[code[place + 1]].address < end)) {
            overlays.push_back(code[place]);
        }
        furthest_end = std::max(furthest_end, end);
    }
    if (overlays.size() > most_overlays) {
        fail(Status::NotLoadable, "a file has {} overlays; the limit is {}", overlays.size(), most_overlays);
    }
    return overlays;
}

void show_overlay(ElfHeaders& headers, const std::vector<std::size_t>& overlays, std::optional<std::size_t> shown) {
    if (!shown) {
        for (const std::size_t index : overlays) {
            headers.sections[index].executable = false;
        }
        return;
    }
    for (std::size_t index = 0; index < headers.sections.size(); ++index) {
        headers.sections[index].executable = index == *shown;
    }
    // ElfFile::bytes_at takes the first segment that holds an address.
    const Section& section = headers.sections[*shown];
    std::ranges::stable_partition(headers.segments, [&](const Segment& segment) {
        return section.file_offset - segment.file_offset < segment.file_size;
    });
}

} // namespace emucov
