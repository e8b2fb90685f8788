kverify_module(report PUBLIC kv_diagnostics PRIVATE Boost::boost fmt::fmt nlohmann_json::nlohmann_json)
target_compile_definitions(kv_report PUBLIC KVERIFY_VERSION="${PROJECT_VERSION}")

# The report page carries its style and script inside it.
file(READ page.css page_css)
file(READ page.js page_js)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page.css page.js)
configure_file(page_assets.hpp.in generated/page_assets.hpp @ONLY)
target_include_directories(kv_report PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
