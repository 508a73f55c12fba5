// Package netguard keeps the router from being aimed at addresses that its users should not reach.
package netguard

import (
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Policy says which addresses may be dialled. The zero value allows public ones only.
type Policy struct {
	AllowLoopback, AllowPrivate bool
}

var (
	thisNetwork = netip.MustParsePrefix("0.0.0.0/8")
	reserved    = netip.MustParsePrefix("240.0.0.0/4")
	// metadata holds the instance and container credential services that lie in private ranges.
	metadata = prefixes("fd00:ec2::/64", "100.100.100.200/32")
	// alsoPrivate holds private ranges that netip omits: CGNAT, protocol assignments, benchmarking, site-local.
	alsoPrivate = prefixes("100.64.0.0/10", "192.0.0.0/24", "198.18.0.0/15", "fec0::/10")
	// endsInIPv4 holds the ranges whose last four bytes are an IPv4 address: NAT64, IPv4-compatible and -translated.
	endsInIPv4 = prefixes("64:ff9b::/96", "64:ff9b:1::/48", "::/96", "::ffff:0:0:0/96")
	sixToFour  = netip.MustParsePrefix("2002::/16")
)

// Allows returns an ENDPOINT_FORBIDDEN error if addr may not be dialled.
func (p Policy) Allows(addr netip.Addr) error {
	kind := p.refusedKind(carriedIPv4(addr.WithZone("").Unmap()))
	if kind != "" {
		return forbidden("the address is %s, which this router does not call", kind)
	}
	return nil
}

func (p Policy) refusedKind(addr netip.Addr) string {
	switch {
	case !addr.IsValid(), addr.IsUnspecified(), thisNetwork.Contains(addr):
		return "unspecified"
	case addr.IsLinkLocalUnicast():
		return "link-local"
	case addr.IsMulticast():
		return "multicast"
	case reserved.Contains(addr):
		return "reserved"
	case within(metadata, addr):
		return "a cloud metadata service"
	case addr.IsLoopback() && !p.AllowLoopback:
		return "loopback"
	case (addr.IsPrivate() || within(alsoPrivate, addr)) && !p.AllowPrivate:
		return "private"
	}
	return ""
}

// carriedIPv4 returns the IPv4 address that a gateway would translate addr to, else addr.
func carriedIPv4(addr netip.Addr) netip.Addr {
	b := addr.As16()
	switch {
	case within(endsInIPv4, addr) && !addr.IsLoopback():
		return netip.AddrFrom4([4]byte(b[12:]))
	case sixToFour.Contains(addr):
		return netip.AddrFrom4([4]byte(b[2:6]))
	}
	return addr
}

// CheckURL refuses a URL that is forbidden whatever DNS says. Client checks host names when it dials.
// Its errors never quote the URL, which may hold a secret.
func (p Policy) CheckURL(raw string) error {
	u, err := url.Parse(raw)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" {
		return forbidden("the address must be a URL that starts with http:// or https:// and names a host")
	}
	if u.User != nil {
		return forbidden("the URL holds a user name or password; an agent's credentials belong in headers")
	}
	host := strings.TrimSuffix(strings.ToLower(u.Hostname()), ".")
	if host == "localhost" || strings.HasSuffix(host, ".localhost") {
		return p.Allows(netip.IPv6Loopback())
	}
	addr, err := netip.ParseAddr(host)
	if err != nil {
		return nil // the host is a name
	}
	return p.Allows(addr)
}

func forbidden(format string, args ...any) error {
	return protocol.Errorf(protocol.CodeEndpointForbidden, format, args...)
}

func prefixes(texts ...string) []netip.Prefix {
	parsed := make([]netip.Prefix, len(texts))
	for i, text := range texts {
		parsed[i] = netip.MustParsePrefix(text)
	}
	return parsed
}

func within(ranges []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(ranges, func(r netip.Prefix) bool { return r.Contains(addr) })
}
