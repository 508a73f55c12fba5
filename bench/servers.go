package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/agent-reach/agent-reach/shared/client"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const adminKey = "only-for-this-benchmark"

// server is a process under load. key is the API key that the load sends to it.
type server struct {
	url, key string
	pid      int
	stop     func()
	// agent is where the server passes requests on to.
	agent upstream
}

func freeAddress() string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return listener.Addr().String()
}

func (b *bench) folder() string { return must(os.MkdirTemp(b.dir, "")) }

func write(dir, name, content string) string {
	path := filepath.Join(dir, name)
	check(os.WriteFile(path, []byte(content), 0o600))
	return path
}

// start runs a server with its log in a file, and waits until it listens.
func (b *bench) start(dir, address, program string, args ...string) server {
	log := must(os.Create(filepath.Join(dir, "log")))
	defer log.Close()
	cmd := exec.Command(program, args...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.Env = append(os.Environ(), "REACH_ADMIN_KEY="+adminKey, "XDG_CONFIG_HOME="+dir, "XDG_DATA_HOME="+dir)
	check(cmd.Start())
	stop := sync.OnceFunc(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
	})
	b.cleanups = append(b.cleanups, stop)
	b.await(program+" to listen", 5*time.Minute, func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	return server{url: "http://" + address, pid: cmd.Process.Pid, stop: stop, agent: b.agent.upstream()}
}

func (b *bench) await(what string, limit time.Duration, done func() bool) {
	for deadline := time.Now().Add(limit); !done(); time.Sleep(20 * time.Millisecond) {
		check(b.ctx.Err())
		if time.Now().After(deadline) {
			check(fmt.Errorf("waited %s for %s", limit, what))
		}
	}
}

// startCaddy takes further settings for reverse_proxy, one to a line.
func (b *bench) startCaddy(agent upstream, settings ...string) server {
	dir, address := b.folder(), freeAddress()
	const config = "{\nadmin off\nauto_https off\n}\nhttp://%s {\nbind 127.0.0.1\nreverse_proxy %s {\n%s\n}\n}\n"
	file := write(dir, "Caddyfile", fmt.Sprintf(config, address, agent.address, strings.Join(settings, "\n")))
	return b.start(dir, address, "caddy", "run", "--config", file, "--adapter", "caddyfile").before(agent)
}

// startStreamingCaddy has Caddy read a request whole before passing it on. Otherwise it now and then cuts a stream off:
// Go's server closes the request's body when the response begins, which may be before the proxy has read its end.
func (b *bench) startStreamingCaddy(agent upstream) server {
	version := string(must(exec.CommandContext(b.ctx, "caddy", "version").Output()))
	if strings.Contains(version, "2.6.") {
		return b.startCaddy(agent, "buffer_requests")
	}
	return b.startCaddy(agent, "request_buffers 64KiB")
}

// startNginx takes the upstreams and the locations of its one server.
func (b *bench) startNginx(upstreams, locations string) server {
	dir, address := b.folder(), freeAddress()
	file := write(dir, "nginx.conf", fmt.Sprintf(`daemon off; worker_processes auto;
pid pid; error_log stderr; events {}
http {
  access_log off; keepalive_requests 1000000;
  client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
  %s
  server { listen %s; %s }
}`, upstreams, address, locations))
	return b.start(dir, address, "nginx", "-p", dir, "-e", "stderr", "-c", file)
}

func (b *bench) startNginxProxy(agent upstream) server {
	const location = `location / { proxy_pass http://agent; proxy_http_version 1.1; proxy_set_header Connection ""; }`
	upstreams := fmt.Sprintf("upstream agent { server %s; keepalive 64; }", agent.address)
	return b.startNginx(upstreams, location).before(agent)
}

// configWith returns a config of keyword rules. Only the last rule matches the load.
func configWith(rules int, settings string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "router: {%s}\nrules:\n", settings)
	for i := range rules - 1 {
		const rule = "- {name: topic_%05d, priority: 1, target: agent_1, match: {payload.keywords: [%s, %s]}}\n"
		fmt.Fprintf(&text, rule, i, word(9), word(9))
	}
	text.WriteString(`- {name: parcels, target: "role:parcels", match: {payload.keywords: [` + keyword + "]}}\n")
	return text.String()
}

// startRouter starts a router with keyword rules, in front of the Go agent.
func (b *bench) startRouter(rules, agents int) server {
	return b.populate(b.serve(configWith(rules, ""), b.agent.upstream()), agents)
}

// startPlainRouter starts the router that others are compared with.
func (b *bench) startPlainRouter(agent upstream) server {
	return b.populate(b.serve(configWith(baseCount, ""), agent), baseCount)
}

// serve runs reach serve as in production: with keys, and logging every message.
func (b *bench) serve(config string, agent upstream) server {
	dir, address := b.folder(), freeAddress()
	file := write(dir, "reach.yaml", config)
	data := filepath.Join(dir, "data")
	if b.profile {
		profiler := freeAddress()
		fmt.Fprintf(os.Stderr, "to profile: go tool pprof http://%s/debug/pprof/profile\n", profiler)
		return b.start(dir, address, must(os.Executable()), "-host", dir, address, profiler).before(agent)
	}
	return b.start(dir, address, b.reach, "serve", "--listen", address, "--data", data, "--config", file).before(agent)
}

func (s server) before(agent upstream) server {
	s.agent = agent
	return s
}

func (s server) admin() *client.Client { return client.New(s.url, adminKey) }

// populate registers agents with a router, and creates the key for the load.
func (b *bench) populate(s server, agents int) server {
	for i := range agents {
		capability := fmt.Sprint("skill_", i)
		if i == 0 {
			capability = "parcels"
		}
		b.register(s, protocol.Registration{ID: fmt.Sprint("agent_", i), Capabilities: []string{capability}})
	}
	return b.withKey(s)
}

// register points an agent at the server's upstream; its Endpoint is only a path. Probes go to the Go agent, so that
// nginx does not count them as answers.
func (b *bench) register(s server, agent protocol.Registration) {
	agent.Endpoint, agent.HealthURL = s.agent.url()+agent.Endpoint, b.agent.url()+"/health"
	must(s.admin().Register(b.ctx, agent))
}

func (b *bench) withKey(s server) server {
	s.key = must(s.admin().CreateKey(b.ctx, protocol.Key{Name: "load", Role: protocol.RoleClient})).Key
	return s
}
