pub fn generate(_: &crate::Program, _: &crate::Sources) -> String {
    String::new()
}
