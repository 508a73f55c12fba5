package config

import (
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/agent-reach/agent-reach/shared/internal/core/lazyregexp"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

const (
	maxIssuers = 20
	// maxIssuerNameBytes leaves room in a sender's name for the digest of a long subject.
	maxIssuerNameBytes = 40
)

// SignInRoles lists the roles that an issuer's token can have, the highest first.
var SignInRoles = []string{
	string(protocol.RoleAdmin), string(protocol.RoleOperator), string(protocol.RoleDeployer),
	string(protocol.RoleViewer), string(protocol.RoleClient),
}

var loopbackHost = lazyregexp.New(`(?i)^(localhost|::1|127(\.\d{1,3}){3})$`)

// IsSecureURL reports whether keys and secrets may travel to and from an address: by TLS, or within this machine.
func IsSecureURL(address string) bool {
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" {
		return false
	}
	return u.Scheme == "https" || u.Scheme == "http" && loopbackHost().MatchString(u.Hostname())
}

func (c *checker) issuers(issuers []protocol.Issuer) {
	list := path{"auth", "issuers"}
	if !c.limit(list, len(issuers), maxIssuers, "issuers") {
		return
	}
	eachNamed(c, list, "issuer", "name", issuers, c.issuer, func(i *protocol.Issuer) string { return i.Name })
	for i, issuer := range issuers {
		overlaps := func(other protocol.Issuer) bool { return takeSameTokens(issuer, other) }
		if first := slices.IndexFunc(issuers[:i], overlaps); first >= 0 {
			c.failf(list.item(i), "is a duplicate: %s has the same issuer and audience or client_id", list.item(first))
		}
	}
}

// takeSameTokens reports whether a token could be for either entry, which would leave its sender and roles in doubt.
func takeSameTokens(a, b protocol.Issuer) bool {
	takenByB := func(audience string) bool {
		return audience != "" && (audience == b.Audience || audience == b.ClientID)
	}
	return a.Issuer == b.Issuer && (takenByB(a.Audience) || takenByB(a.ClientID))
}

func (c *checker) issuer(at path, i *protocol.Issuer) {
	for _, text := range []*string{&i.Name, &i.Audience, &i.GroupsClaim, &i.ClientID, &i.ClientSecret} {
		*text = strings.TrimSpace(*text)
	}
	c.id(at.key("name"), i.Name)
	if len(i.Name) > maxIssuerNameBytes {
		c.failf(at.key("name"), "is longer than the limit of %d bytes", maxIssuerNameBytes)
	}
	c.issuerURL(at.key("issuer"), &i.Issuer)
	if i.Audience == "" {
		c.failf(at.key("audience"), "is required: the tokens' aud claim, which is often the client id")
	}
	for _, group := range slices.Sorted(maps.Keys(i.Roles)) {
		role := i.Roles[group]
		c.signInRole(at.key("roles", group), &role)
		if role == "" {
			c.failf(at.key("roles", group), "needs a role: one of %s", strings.Join(SignInRoles, ", "))
		}
		i.Roles[group] = role
	}
	c.signInRole(at.key("default_role"), &i.DefaultRole)
	if i.DefaultRole == protocol.RoleAdmin {
		c.warnf(at.key("default_role"),
			"issuer %q makes an admin of everyone who can get a token for its audience", i.Name)
	}
	// People write scopes as OAuth does, in one text with spaces.
	separates := func(r rune) bool { return r == ',' || unicode.IsSpace(r) }
	i.Scopes = strings.FieldsFunc(strings.Join(i.Scopes, " "), separates)
}

func (c *checker) issuerURL(at path, address *string) {
	const discovery = "/.well-known/openid-configuration"
	u := c.url(at, address)
	switch {
	case u == nil:
	case !IsSecureURL(*address):
		c.failf(at, "must be an https:// URL, unless the issuer is on loopback")
	case u.RawQuery != "" || u.Fragment != "":
		c.failf(at, "must be the tokens' iss claim, which has no query or fragment")
	case strings.HasSuffix(u.Path, discovery):
		c.failf(at, "must be the tokens' iss claim: leave out %s", discovery)
	}
}

func (c *checker) signInRole(at path, role *protocol.Role) {
	if strings.EqualFold(strings.TrimSpace(string(*role)), string(protocol.RoleAgent)) {
		c.failf(at, "cannot be agent, which is for keys; expected one of %s", strings.Join(SignInRoles, ", "))
	}
	oneOf(c, at, role, SignInRoles)
}
