fn main() {
    tracemon_compiler::files::build_library("rules");
}
