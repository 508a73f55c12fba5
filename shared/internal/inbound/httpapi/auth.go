package httpapi

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/agent-reach/agent-reach/shared/internal/service/registry"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Authenticate finds who an Authorization header speaks for, and counts the call against their rate limit.
func (a *API) Authenticate(ctx context.Context, authorization string) (registry.Principal, error) {
	scheme, secret, _ := strings.Cut(strings.TrimSpace(authorization), " ")
	if secret = strings.TrimSpace(secret); !strings.EqualFold(scheme, "Bearer") {
		secret = ""
	}
	switch {
	case registry.Issued(secret):
		by, err := a.Router.Registry.Authenticate(ctx, secret)
		if err != nil {
			return by, err
		}
		return by, a.Router.Registry.Throttle(ctx, by)
	case a.AdminKey == nil:
		return registry.Anonymous, nil
	case secret == "":
		return registry.Principal{}, protocol.Errorf(protocol.CodeUnauthenticated, "send a key or token as Authorization: Bearer <key>")
	}
	adminKey, err := a.AdminKey(ctx)
	if err != nil {
		return registry.Principal{}, fmt.Errorf("read the admin key: %w", err)
	}
	// Comparing digests hides the key's length too.
	if given, want := sha256.Sum256([]byte(secret)), sha256.Sum256([]byte(adminKey)); subtle.ConstantTimeCompare(given[:], want[:]) != 1 {
		return registry.Principal{}, registry.ErrUnknownCredential
	}
	return registry.Principal{Name: registry.AdminName, Role: protocol.RoleAdmin}, nil
}

func (a *API) handleAdmin(pattern string, handler Handler) {
	a.Handle(pattern, func(w http.ResponseWriter, r *http.Request, by registry.Principal) error {
		if !by.Admin() {
			return protocol.Errorf(protocol.CodeForbidden, "%s needs an admin key; %q has the role %s", pattern, by.Name, by.Role)
		}
		return handler(w, r, by)
	})
}

// checkLocal keeps web pages away from an open router: those of other origins, and those whose own
// name has been pointed at loopback.
func checkLocal(r *http.Request) error {
	if !IsLoopback((&url.URL{Host: r.Host}).Hostname()) {
		return protocol.Errorf(protocol.CodeForbidden, "a router without REACH_ADMIN_KEY answers only as localhost or a loopback address, not as %.100q", r.Host)
	}
	origin, site := r.Header.Get("Origin"), r.Header.Get("Sec-Fetch-Site")
	followedLink := r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Dest") == "document"
	if origin != "" && !strings.EqualFold(origin, "http://"+r.Host) || strings.HasSuffix(site, "-site") && !followedLink {
		return protocol.Errorf(protocol.CodeForbidden, "a router without REACH_ADMIN_KEY refuses requests from other sites' pages")
	}
	return nil
}

// IsLoopback reports whether a host name or address can only mean this machine.
func IsLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return err == nil && addr.IsLoopback() || strings.EqualFold(host, "localhost")
}
