package match

import (
	"cmp"
	"strconv"
	"strings"
)

// decimal is the number sign × 0.digits × 10^point. It is exact, so that long ids are never rounded. Unlike big.Rat,
// it costs no more for 1e999999 than for 1.
type decimal struct {
	sign   int
	digits string // without leading or trailing zeros
	point  int64
}

func parseDecimal(text string) (decimal, bool) {
	d := decimal{sign: 1}
	if rest, ok := strings.CutPrefix(text, "-"); ok {
		d.sign = -1
		text = rest
	}
	at := strings.IndexAny(text, "eE")
	if at >= 0 {
		exponent, err := strconv.ParseInt(text[at+1:], 10, 48)
		if err != nil {
			return decimal{}, false
		}
		d.point = exponent
		text = text[:at]
	}
	whole, fraction, _ := strings.Cut(text, ".")
	digits := whole + fraction
	if digits == "" || strings.ContainsFunc(digits, func(r rune) bool { return r < '0' || r > '9' }) {
		return decimal{}, false
	}
	digits = strings.TrimLeft(digits, "0")
	if digits == "" {
		return decimal{}, true
	}
	d.point += int64(len(digits) - len(fraction))
	d.digits = strings.TrimRight(digits, "0")
	return d, true
}

func (d decimal) compare(other decimal) int {
	if d.sign != other.sign {
		return cmp.Compare(d.sign, other.sign)
	}
	if d.point != other.point {
		return d.sign * cmp.Compare(d.point, other.point)
	}
	return d.sign * strings.Compare(d.digits, other.digits)
}

// canonicalNumber spells equal JSON numbers alike: 1.50 and 15e-1 are both 1.5.
func canonicalNumber(text string) string {
	if text != "-0" && !strings.ContainsAny(text, ".eE") && len(text) <= maxPlainDigits {
		return text
	}
	d, ok := parseDecimal(text)
	if !ok {
		return text
	}
	sign := ""
	if d.sign < 0 {
		sign = "-"
	}
	length := int64(len(d.digits))
	switch {
	case d.sign == 0:
		return "0"
	case d.point > maxPlainDigits || d.point < -maxPlainDigits:
		return sign + "0." + d.digits + "e" + strconv.FormatInt(d.point, 10)
	case d.point <= 0:
		return sign + "0." + strings.Repeat("0", int(-d.point)) + d.digits
	case d.point >= length:
		return sign + d.digits + strings.Repeat("0", int(d.point-length))
	default:
		return sign + d.digits[:d.point] + "." + d.digits[d.point:]
	}
}

// maxPlainDigits is the length above which a canonical number uses an exponent, so that 1e999999 stays short.
const maxPlainDigits = 128

// bound is one of gt, gte, lt and lte.
type bound struct {
	limit     decimal
	side      int // 1 admits greater numbers, -1 lesser ones
	inclusive bool
}

func (b bound) admits(n decimal) bool {
	order := n.compare(b.limit)
	return order == b.side || order == 0 && b.inclusive
}

// implies reports whether other admits every number that b admits.
func (b bound) implies(other bound) bool {
	return b.side == other.side && (other.admits(b.limit) || !b.inclusive && b.limit == other.limit)
}
