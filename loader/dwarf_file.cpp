#include "loader/dwarf_file.hpp"

#include "loader/debug_file.hpp"
#include "loader/elf_bytes.hpp"
#include "support/error.hpp"

#include <dwarf.h>
#include <fcntl.h>
#include <gelf.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

namespace emucov {

void fail_with_dwarf_error() {
    fail("{}", dwarf_errmsg(-1));
}

std::string_view inherited_text(Dwarf_Die* die, unsigned name) {
    Dwarf_Attribute attribute;
    const char* text = dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
    return text != nullptr ? text : "";
}

std::string_view linkage_name_of(Dwarf_Die* die) {
    const std::string_view name = inherited_text(die, DW_AT_linkage_name);
    return name.empty() ? inherited_text(die, DW_AT_MIPS_linkage_name) : name;
}

std::string_view symbol_name_of(Dwarf_Die* die) {
    const std::string_view name = linkage_name_of(die);
    return name.empty() ? inherited_text(die, DW_AT_name) : name;
}

Dwarf_Die referred_to_by(Dwarf_Attribute* attribute) {
    Dwarf_Die die;
    if (dwarf_formref_die(attribute, &die) == nullptr) {
        fail("an entry refers to one that is not there");
    }
    return die;
}

Dwarf_Die original_of(Dwarf_Die die) {
    // Real chains have one or two links. A damaged one may be a circle.
    constexpr int longest_chain = 8;
    Dwarf_Attribute attribute;
    for (int link = 0; dwarf_attr(&die, DW_AT_abstract_origin, &attribute) != nullptr; ++link) {
        if (link == longest_chain) {
            fail("an entry is a copy of itself");
        }
        die = referred_to_by(&attribute);
    }
    return die;
}

std::unique_ptr<DwarfFile> DwarfFile::open(const ElfFile& file) {
    std::filesystem::path path = file.path();
    if (!has_dwarf(file)) {
        const auto separate = find_debug_file(file);
        if (!separate) {
            return nullptr;
        }
        path = separate->path();
    }
    std::unique_ptr<DwarfFile> result(new DwarfFile);
    if (file.is_image() && has_dwarf(file)) {
        // libelf writes to this memory only to decompress a section, and an image has no compressed sections.
        elf_version(EV_CURRENT);
        result->image_ = elf_memory(const_cast<char*>(as_text(file.bytes()).data()), file.bytes().size());
        result->handle_ = dwarf_begin_elf(result->image_, DWARF_C_READ, nullptr);
    } else {
        // libdw finds .dwo and .dwp files from the descriptor's path.
        result->descriptor_ = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
        if (result->descriptor_ < 0) {
            fail("{}", std::strerror(errno));
        }
        result->handle_ = dwarf_begin(result->descriptor_, DWARF_C_READ);
    }
    if (result->handle_ == nullptr) {
        fail_with_dwarf_error();
    }
    return result;
}

DwarfFile::~DwarfFile() {
    dwarf_end(handle_);
    elf_end(image_);
    if (descriptor_ >= 0) {
        close(descriptor_);
    }
}

std::vector<DwarfUnit> DwarfFile::units() const {
    std::vector<DwarfUnit> result;
    Dwarf_CU* position = nullptr;
    while (true) {
        DwarfUnit unit;
        std::uint8_t type = 0;
        const int status = dwarf_get_units(handle_, position, &position, nullptr, &type, &unit.header, &unit.root);
        if (status < 0) {
            fail_with_dwarf_error();
        }
        if (status > 0) {
            return result;
        }
        if (type == DW_UT_type || type == DW_UT_split_type) {
            continue;
        }
        if (unit.header.addr == nullptr) {
            fail("a unit has an unknown version or type");
        }
        if (type == DW_UT_skeleton && unit.root.addr == nullptr) {
            unit.missing_split_file = inherited_text(&unit.header, DW_AT_dwo_name);
            unit.missing_split_file += inherited_text(&unit.header, DW_AT_GNU_dwo_name);
        }
        if (unit.root.addr == nullptr) {
            unit.root = unit.header;
        }
        result.push_back(std::move(unit));
    }
}

Bytes DwarfFile::section(std::string_view name) const {
    // libdw has uncompressed the sections in place. GNU's older scheme also changes their names.
    const std::string compressed_name = ".z" + std::string(name.substr(1));
    Elf* elf = dwarf_getelf(handle_);
    std::size_t names = 0;
    elf_getshdrstrndx(elf, &names);
    for (Elf_Scn* each = elf_nextscn(elf, nullptr); each != nullptr; each = elf_nextscn(elf, each)) {
        GElf_Shdr header;
        const char* found = gelf_getshdr(each, &header) != nullptr ? elf_strptr(elf, names, header.sh_name) : nullptr;
        if (found == nullptr || (found != name && found != compressed_name)) {
            continue;
        }
        const Elf_Data* data = elf_getdata(each, nullptr);
        if (data != nullptr && data->d_buf != nullptr && (header.sh_flags & SHF_COMPRESSED) == 0) {
            return {static_cast<const std::uint8_t*>(data->d_buf), data->d_size};
        }
    }
    return {};
}

std::vector<std::string> unit_files(Dwarf_Die unit) {
    if (dwarf_hasattr(&unit, DW_AT_stmt_list) == 0) {
        return {};
    }
    Dwarf_Files* table = nullptr;
    std::size_t count = 0;
    if (dwarf_getsrcfiles(&unit, &table, &count) != 0) {
        fail_with_dwarf_error();
    }
    const std::string folder = std::string(inherited_text(&unit, DW_AT_comp_dir)) + '/';
    const std::string prefix = folder.starts_with('/') ? folder : folder + '/';
    std::vector<std::string> paths;
    for (std::size_t index = 0; index < count; ++index) {
        const char* name = dwarf_filesrc(table, index, nullptr, nullptr);
        // libdw writes "???" for file 0 before DWARF 5, and has joined some names to the folder already.
        std::string path = name != nullptr && name != std::string_view("???") ? name : "";
        const bool complete = path.empty() || path.starts_with('/') || path.starts_with(folder) || folder == "/";
        paths.push_back(complete ? std::move(path) : prefix + path);
    }
    return paths;
}

DieWalker::DieWalker(const Dwarf_Die& root) : die_(root) {
    const Dwarf_Off offset = dwarf_dieoffset(&die_);
    Dwarf_Off next_unit = 0;
    if (dwarf_nextcu(dwarf_cu_getdwarf(die_.cu), offset - dwarf_cuoffset(&die_), &next_unit, nullptr, nullptr, nullptr,
                     nullptr) != 0) {
        fail_with_dwarf_error();
    }
    // libdw shortens a unit that claims to reach past its section, so ask it whether the last byte is there.
    Dwarf_Die last;
    if (next_unit <= offset || dwarf_offdie(dwarf_cu_getdwarf(die_.cu), next_unit - 1, &last) == nullptr) {
        fail("a unit reaches past the end of its section");
    }
    end_ = static_cast<const std::uint8_t*>(die_.addr) + (next_unit - offset);
}

bool DieWalker::next() {
    Dwarf_Die found;
    int status = dwarf_child(&die_, &found);
    if (status == 0) {
        ++depth_;
    } else if (status > 0 && depth_ == 0) {
        return false;
    } else if (status > 0) {
        status = dwarf_siblingof(&die_, &found);
    }
    if (status < 0) {
        fail_with_dwarf_error();
    }
    if (status == 0) {
        die_ = found;
        return true;
    }
    // libdw stopped at the zero byte that ends a list of children. Going on from there, rather than asking for the
    // parent's sibling, spares reading the list again.
    auto* position = static_cast<std::uint8_t*>(found.addr);
    while (position != nullptr && position < end_ && depth_ > 0) {
        if (*position != 0) {
            die_ = {.addr = position, .cu = die_.cu};
            return true;
        }
        ++position;
        --depth_;
    }
    return false;
}

} // namespace emucov
