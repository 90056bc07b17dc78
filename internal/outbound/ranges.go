package outbound

import "net/netip"

// A kind is a class of addresses. Kinds are bits, so that they also make sets.
type kind uint8

const (
	public kind = 1 << iota
	loopback
	private
	linkLocal
	carrier
	translated
	reserved
)

func (k kind) String() string {
	switch k {
	case public:
		return "public"
	case loopback:
		return "loopback"
	case private:
		return "private"
	case linkLocal:
		return "link-local"
	case carrier:
		return "carrier-grade NAT"
	case translated:
		return "NAT64"
	default:
		return "multicast or reserved"
	}
}

// nat64 is the prefix behind which IPv6-only networks keep all of IPv4.
var nat64 = netip.MustParsePrefix("64:ff9b::/96")

// specialRanges holds what netip has no predicate for. The first match counts.
var specialRanges = []struct {
	prefix netip.Prefix
	kind   kind
}{
	// Clouds' metadata services that are not in 169.254.0.0/16.
	{netip.MustParsePrefix("100.100.100.200/32"), linkLocal},
	{netip.MustParsePrefix("168.63.129.16/32"), linkLocal},
	{netip.MustParsePrefix("fd00:ec2::254/128"), linkLocal},

	{netip.MustParsePrefix("100.64.0.0/10"), carrier},
	{netip.MustParsePrefix("198.18.0.0/15"), private},
	{netip.MustParsePrefix("fec0::/10"), private},
	{netip.MustParsePrefix("64:ff9b:1::/48"), translated},
	{netip.MustParsePrefix("0.0.0.0/8"), reserved},
	{netip.MustParsePrefix("192.0.0.0/24"), reserved},
	{netip.MustParsePrefix("240.0.0.0/4"), reserved},

	// Older ways to wrap an IPv4 address: compatible, SIIT, Teredo and 6to4.
	{netip.MustParsePrefix("::/96"), reserved},
	{netip.MustParsePrefix("::ffff:0:0:0/96"), reserved},
	{netip.MustParsePrefix("2001::/32"), reserved},
	{netip.MustParsePrefix("2002::/16"), reserved},
}

func kindOf(addr netip.Addr) kind {
	addr = plain(addr)
	if addr.IsLoopback() || addr.IsUnspecified() { // dialling 0.0.0.0 reaches this machine
		return loopback
	}
	if nat64.Contains(addr) {
		bytes := addr.As16()
		if kindOf(netip.AddrFrom4([4]byte(bytes[12:]))) == public {
			return public
		}
		return translated
	}
	for _, special := range specialRanges {
		if special.prefix.Contains(addr) {
			return special.kind
		}
	}
	switch {
	case addr.IsPrivate():
		return private
	case addr.IsLinkLocalUnicast():
		return linkLocal
	case addr.IsGlobalUnicast():
		return public
	default:
		return reserved
	}
}

// plain drops a zone and an IPv4 mapping, with either of which no prefix matches.
func plain(addr netip.Addr) netip.Addr { return addr.WithZone("").Unmap() }
