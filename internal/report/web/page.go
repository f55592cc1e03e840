// Package web draws a cluster's balance in a browser: live, from a run's last cycle, or as
// the report of a simulation. Each page is one file that loads nothing from anywhere.
package web

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"strings"
)

//go:embed assets
var assets embed.FS

// scripts lists each page's, in the order in which they run.
var scripts = map[string][]string{
	"live":   {"elements", "charts", "feed", "columns", "week", "capacity", "explain", "live"},
	"report": {"elements", "charts", "report"},
}

func asset(name string) string {
	content, err := assets.ReadFile("assets/" + name)
	if err != nil {
		panic(err) // the names are constants
	}
	// A browser hashes a script after it has dropped the carriage returns that a checkout may have added.
	return strings.ReplaceAll(string(content), "\r", "")
}

// assemble returns the page of that name, and a policy under which only its own script and style run.
// The data must be JSON with no "<" in it, as encoding/json writes it.
func assemble(name string, data []byte, connect string) (html, policy string) {
	style := asset("style.css")
	script := "'use strict';\n"
	for _, part := range scripts[name] {
		script += asset(part + ".js")
	}
	policy = fmt.Sprintf("default-src 'none'; script-src %s; style-src %s; img-src data:; connect-src %s; base-uri 'none'; form-action 'none'",
		hashOf(script), hashOf(style), connect)
	return strings.NewReplacer(
		"{{policy}}", policy, "{{style}}", style, "{{body}}", asset(name+".html"), "{{data}}", string(data), "{{script}}", script,
	).Replace(asset("frame.html")), policy
}

func hashOf(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
