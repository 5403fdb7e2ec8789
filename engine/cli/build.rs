//! Links the command at a fixed address on Linux. DataFusion's tables hold some hundred thousand
//! pointers, and relocating them takes longer than a small query does.

fn main() {
    if std::env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|environment| environment == "gnu")
        && std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux")
    {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
