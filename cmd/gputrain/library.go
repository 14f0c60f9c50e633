//go:build library

package main

import _ "gputrain/capi" // The shared library is the command, with the C interface.
