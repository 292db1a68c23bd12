# Writes OUTPUT, a C++ file that defines html_assets() as the contents of the files in ASSETS.

set(entries "")
foreach(asset IN LISTS ASSETS)
  get_filename_component(name "${asset}" NAME)
  file(READ "${asset}" text)
  string(APPEND entries "        {\"${name}\", R\"asset(${text})asset\"},\n")
endforeach()

file(WRITE "${OUTPUT}" "#include \"report/html/assets.hpp\"

const std::map<std::string_view, std::string_view>& emucov::html_assets() {
    static const std::map<std::string_view, std::string_view> assets = {
${entries}    };
    return assets;
}
")
