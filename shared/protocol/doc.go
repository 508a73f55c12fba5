// Package protocol defines what travels between agents and the router: the envelope, tasks,
// registrations, the routing config and the errors. It imports no other package of this project.
// Beyond the standard library it needs only github.com/tidwall/gjson, for fast JSON scanning.
package protocol
