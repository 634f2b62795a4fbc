//! The binary carries `page/`, and cargo cannot tell that a file has been added there.

fn main() {
    println!("cargo::rerun-if-changed=page");
}
