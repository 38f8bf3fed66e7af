void outer() {
  struct Inner { void inner() { . } };
}
