package serve

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"strconv"

	"github.com/agent-reach/agent-reach/shared/internal/inbound/httpapi"
)

const (
	loopback    = "127.0.0.1"
	defaultPort = 8000
)

func (s *Server) listen(ctx context.Context, o Options) (net.Listener, error) {
	cfg, err := s.router.Configs.Current(ctx)
	if err != nil {
		return nil, err
	}
	configured := cfg.Config.Server
	asked := cmp.Or(o.Listen, net.JoinHostPort(cmp.Or(configured.Host, loopback), strconv.Itoa(cmp.Or(configured.Port, defaultPort))))
	host, port, err := net.SplitHostPort(asked)
	if err != nil {
		return nil, fmt.Errorf("the address to listen on must be host:port, such as 127.0.0.1:8000, not %q", asked)
	}
	if o.AdminKey == "" {
		warning := "REACH_ADMIN_KEY is not set: the router is open to anyone on this machine"
		if !httpapi.IsLoopback(host) {
			host, warning = loopback, warning+", so it listens on loopback, not on "+asked
		}
		s.log.WarnContext(ctx, warning)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --listen", err)
	}
	bound := *listener.Addr().(*net.TCPAddr)
	if bound.IP.IsUnspecified() {
		bound.IP = net.ParseIP(loopback)
	}
	s.url = "http://" + bound.String()
	return listener, nil
}
