// Behind ccache, wavecc's preprocessed output names this file as if it had been included.
//
// In its direct mode ccache does not start the compiler, so it cannot see a change of our variables
// or of the toolchain. It gives that mode up for a source with a header that mentions __TIME__, as
// this comment does, and then it hashes the preprocessed output, which tells it of such changes.
