// Package release says which build this is: from the linker's flags for
// k8s.io/component-base/version, else from what the Go toolchain recorded.
package release

import (
	"runtime/debug"
	"strconv"
	"strings"

	utilversion "k8s.io/apimachinery/pkg/util/version"
	apiversion "k8s.io/apimachinery/pkg/version"
	"k8s.io/component-base/version"
)

// Info describes this build. What is not known is empty, but for the version, which is then "devel".
func Info() apiversion.Info {
	info := version.Get()
	// Without linker flags, component-base holds placeholders that git would fill in an archive.
	const placeholder = "$Format"
	if strings.Contains(info.GitVersion, placeholder) {
		info.GitVersion = "devel"
	}
	if strings.Contains(info.GitCommit, placeholder) {
		info.GitCommit = ""
	}
	if strings.HasPrefix(info.BuildDate, "1970") {
		info.BuildDate = ""
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		if info.GitVersion == "devel" && strings.HasPrefix(build.Main.Version, "v") {
			info.GitVersion = build.Main.Version
		}
		for _, setting := range build.Settings {
			if setting.Key == "vcs.revision" && info.GitCommit == "" {
				info.GitCommit = setting.Value
			}
		}
	}
	if parsed, err := utilversion.ParseGeneric(info.GitVersion); err == nil {
		info.Major, info.Minor = strconv.Itoa(int(parsed.Major())), strconv.Itoa(int(parsed.Minor()))
	}
	return info
}
