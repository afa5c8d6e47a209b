fn main() -> std::process::ExitCode {
    hookfold::main(hookfold_core::Catalog::built_in())
}
