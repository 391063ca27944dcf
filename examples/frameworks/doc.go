// Package frameworks holds the guide's recipes for chi and connect-go, and their
// tests. Copy from it; it is a module of its own so that the library needs neither.
package frameworks
