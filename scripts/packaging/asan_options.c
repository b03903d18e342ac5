// The module sluice-on preloads this, so that a program built with ASan starts behind Sluice. ASan
// objects to a preload because it might replace malloc, which Sluice does not.
const char* __asan_default_options(void) { return "verify_asan_link_order=0"; }
