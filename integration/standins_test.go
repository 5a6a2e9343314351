//go:build linux

package integration

import (
	"archive/tar"
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// standIn is a container image made of this machine's files. It takes the place
// of an official one, so that the tests need no registry.
type standIn struct {
	t     *testing.T
	files map[string]string // from a path in the image to one on this machine
	texts map[string]string // from a path in the image to its content
}

// standInLabel holds a stand-in's tag, and passes to the images built on it.
const standInLabel = "buffet.stand-in"

// newStandIn starts an image with what Alpine has: BusyBox.
func newStandIn(t *testing.T) *standIn {
	s := &standIn{t: t, files: map[string]string{}, texts: map[string]string{}}
	s.addProgram("/bin/busybox", needProgram(t, "busybox"))
	return s
}

func needProgram(t *testing.T, name string) string {
	path, err := exec.LookPath(name)
	if err != nil {
		t.Skipf("%s is not installed", name)
	}
	return path
}

// outputOf runs a command, which must succeed, and returns its standard output.
func outputOf(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	var complaints bytes.Buffer
	command.Stderr = &complaints
	output, err := command.Output()
	require.NoError(t, err, "%s:\n%s%s", command.Args, output, &complaints)
	return strings.TrimSpace(string(output))
}

// addProgram adds a program with the shared libraries that it loads.
func (s *standIn) addProgram(inImage, onHost string) {
	s.files[inImage] = onHost
	libraries, _ := exec.Command("ldd", onHost).Output() // which fails for a static program
	for _, library := range regexp.MustCompile(`(/\S+) \(0x`).FindAllSubmatch(libraries, -1) {
		s.files[string(library[1])] = string(library[1])
	}
}

// addMatches adds the files that match, at the paths that they have here.
func (s *standIn) addMatches(patterns ...string) {
	for _, pattern := range patterns {
		paths, err := filepath.Glob(pattern)
		require.NoError(s.t, err)
		for _, path := range paths {
			s.files[path] = path
		}
	}
}

// save gives the image to Docker until the test ends. Settings are Dockerfile instructions.
func (s *standIn) save(tag string, settings ...string) string {
	arguments := []string{"import", "--change", "LABEL " + standInLabel + "=" + tag}
	for _, setting := range settings {
		arguments = append(arguments, "--change", setting)
	}
	applets := strings.Fields(outputOf(s.t, exec.Command(s.files["/bin/busybox"], "--list")))
	reader, writer := io.Pipe()
	defer reader.Close()
	go func() { writer.CloseWithError(s.write(tar.NewWriter(writer), applets)) }()
	command := exec.Command("docker", append(arguments, "-", tag)...)
	command.Stdin = reader
	outputOf(s.t, command)
	s.t.Cleanup(func() { outputOf(s.t, exec.Command("docker", "rmi", tag)) })
	return tag
}

func (s *standIn) write(archive *tar.Writer, applets []string) error {
	headers := []tar.Header{{Name: "/tmp/", Mode: 0o1777}}
	for _, applet := range slices.DeleteFunc(applets, func(name string) bool { return name == "busybox" }) {
		headers = append(headers, tar.Header{Name: "/bin/" + applet, Typeflag: tar.TypeSymlink, Linkname: "busybox"})
	}
	for _, header := range headers {
		if err := archive.WriteHeader(&header); err != nil {
			return err
		}
	}
	// Go would touch an older entry of its cache, and so copy it to the container's layer.
	modified := time.Now().Add(-time.Minute)
	add := func(name string, content []byte) error {
		if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(content)), ModTime: modified}); err != nil {
			return err
		}
		_, err := archive.Write(content)
		return err
	}
	for name, text := range s.texts {
		if err := add(name, []byte(text)); err != nil {
			return err
		}
	}
	for name, path := range s.files {
		content, err := os.ReadFile(path)
		if err == nil {
			err = add(name, content)
		}
		if err != nil {
			return err
		}
	}
	return archive.Close()
}

// goTool runs the go command as the Dockerfile does, so that the two share compiled packages.
func goTool(t *testing.T, args ...string) string {
	command := exec.Command("go", args...)
	command.Dir, command.Env = "..", append(os.Environ(), "CGO_ENABLED=0", "GOFLAGS=-buildvcs=false")
	return outputOf(t, command)
}

// goStandIn holds the toolchain, and the sources and compiled forms of the program's
// dependencies. They keep their paths, which are part of the build cache's keys.
func goStandIn(t *testing.T, tag string) string {
	s := newStandIn(t)
	env := strings.Split(goTool(t, "env", "GOROOT", "GOTOOLDIR", "GOMODCACHE", "GOCACHE"), "\n")
	root, tools, modules, cache := env[0], env[1], env[2], env[3]
	s.addMatches(root+"/bin/go", root+"/go.env", root+"/VERSION", root+"/pkg/include/*", tools+"/asm", tools+"/compile", tools+"/link")

	const sources = `{{range .GoFiles}}{{$.Dir}}/{{println .}}{{end}}{{range .SFiles}}{{$.Dir}}/{{println .}}{{end}}` +
		`{{range .HFiles}}{{$.Dir}}/{{println .}}{{end}}{{range .EmbedFiles}}{{$.Dir}}/{{println .}}{{end}}` +
		`{{range .SysoFiles}}{{$.Dir}}/{{println .}}{{end}}`
	listing := goTool(t, "list", "-deps", "-export", "-f",
		`{{if or .Standard (not .Module.Main)}}{{println .Export}}{{with .Module}}{{println .GoMod}}{{end}}`+sources+`{{end}}`, "./cmd/buffet")
	for path := range strings.FieldsFuncSeq(listing, func(r rune) bool { return r == '\n' }) {
		if s.files[path] = path; strings.HasSuffix(path, ".mod") {
			s.addMatches(strings.TrimSuffix(path, "mod") + "ziphash")
		}
	}
	// An entry of the build cache reads "v1 ACTION OUTPUT SIZE TIME", and OUTPUT names the compiled file.
	entries, err := filepath.Glob(cache + "/*/*-a")
	require.NoError(t, err)
	for _, entry := range entries {
		text, _ := os.ReadFile(entry) // another build may be writing it
		if fields := strings.Fields(string(text)); len(fields) == 5 && s.files[filepath.Join(cache, fields[2][:2], fields[2]+"-d")] != "" {
			s.files[entry] = entry
		}
	}
	return s.save(tag, "ENV PATH="+root+"/bin:/bin GOROOT="+root+" GOMODCACHE="+modules+" GOCACHE="+cache+" GOPROXY=off")
}

// natsStandIn holds the version of the server that Buffet embeds.
func natsStandIn(t *testing.T, tag string) string {
	s, server := newStandIn(t), filepath.Join(t.TempDir(), "nats-server")
	goTool(t, "build", "-ldflags=-s -w", "-o", server, "github.com/nats-io/nats-server/v2")
	s.addProgram("/usr/local/bin/nats-server", server)
	return s.save(tag)
}

// postgresStandIn takes the official image's variables for a user, a password and a database.
func postgresStandIn(t *testing.T, tag string) string {
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if len(found) == 0 {
		t.Skip("Debian's PostgreSQL is not installed")
	}
	s, home := newStandIn(t), filepath.Dir(filepath.Dir(found[0]))
	for _, name := range []string{"bin/initdb", "bin/postgres", "bin/pg_isready", "lib/plpgsql.so", "lib/dict_snowball.so"} {
		s.addProgram(filepath.Join(home, name), filepath.Join(home, name))
	}
	share := "/usr/share/postgresql/" + filepath.Base(home)
	s.addMatches(share+"/*.*", share+"/extension/plpgsql*", share+"/timezonesets/Default", share+"/tsearch_data/*.stop", "/usr/share/zoneinfo/UTC")
	s.texts["/etc/passwd"] = "root:x:0:0::/:/bin/sh\npostgres:x:70:70::/:/bin/sh\n"
	s.texts["/entrypoint"] = `#!/bin/sh -e
export PGDATA=/var/lib/postgresql/data PATH=` + home + `/bin:/bin
if [ "$(id -u)" = 0 ]; then
	chown postgres $PGDATA
	exec su postgres -c /entrypoint
fi
if [ ! -f $PGDATA/PG_VERSION ]; then
	initdb --no-sync --encoding=UTF8 --username="$POSTGRES_USER" --pwfile="$POSTGRES_PASSWORD_FILE"
	echo "host all all all scram-sha-256" >>$PGDATA/pg_hba.conf
	echo "CREATE DATABASE $POSTGRES_DB" | postgres --single postgres
fi
exec postgres -h '*' -k /tmp
`
	return s.save(tag, `CMD ["/entrypoint"]`, "ENV PATH="+home+"/bin:/bin")
}

func prometheusStandIn(t *testing.T, tag string) string {
	s := newStandIn(t)
	s.addProgram("/bin/prometheus", needProgram(t, "prometheus"))
	return s.save(tag, `CMD ["/bin/prometheus", "--config.file=/etc/prometheus/prometheus.yml", "--storage.tsdb.path=/prometheus"]`)
}
