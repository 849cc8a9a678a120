package project

import (
	"path/filepath"
	"regexp"
	"strings"
)

var (
	remoteURL = regexp.MustCompile(`^[\w+.:-]+://(?:.*@)?(\[[^\]]*\]|[^/:]*)(?::\d*)?/([^?#]*)`)
	remoteSCP = regexp.MustCompile(`^(?:[^/]*@)?(\[[^\]]*\]|[^/:\\]{2,}):([^?#]*)`)

	// Some services spell a repository's ssh and https addresses differently.
	sshHost     = regexp.MustCompile(`^(?:ssh|altssh|www)\.`)
	pathSegment = strings.NewReplacer("dev.azure.com/v3/", "dev.azure.com/", "/_git/", "/", "/scm/", "/")
)

// normalRemote gives a remote's address as host/path, which is the same for ssh and https and holds no credentials. A remote
// on this machine gives its absolute path, and a command, which may hold anything, gives "".
func normalRemote(address, dir string) string {
	address, local := strings.CutPrefix(address, "file://")
	match := remoteURL.FindStringSubmatch(address)
	switch {
	case match != nil:
	case strings.Contains(address, "://") || strings.Contains(address, "::") && !strings.Contains(address, "["):
		return ""
	case !local:
		match = remoteSCP.FindStringSubmatch(address)
	}
	if match != nil {
		host := sshHost.ReplaceAllString(strings.ToLower(match[1]), "")
		return pathSegment.Replace(host + "/" + strings.TrimSuffix(strings.Trim(match[2], "/"), ".git"))
	}
	if !filepath.IsAbs(address) {
		address = filepath.Join(dir, address)
	}
	if resolved, err := filepath.EvalSymlinks(address); err == nil {
		address = resolved
	}
	return strings.TrimSuffix(filepath.Clean(address), string(filepath.Separator)+".git")
}

// sameRemote ignores case, as the services do.
func sameRemote(a, b string) bool {
	if a == "" || filepath.IsAbs(a) || filepath.IsAbs(b) {
		return a != "" && a == b
	}
	hostA, pathA, _ := strings.Cut(a, "/")
	hostB, pathB, _ := strings.Cut(b, "/")
	return strings.EqualFold(pathA, pathB) && (hostA == hostB || isAlias(hostA, hostB) || isAlias(hostB, hostA))
}

// isAlias knows the names that people give a host in their ssh configuration: github-work or github.com-work for github.com.
func isAlias(alias, host string) bool {
	service, _, _ := strings.Cut(host, ".")
	return strings.HasPrefix(alias, host+"-") || service != host && !strings.Contains(alias, ".") && strings.Contains(alias, service)
}
