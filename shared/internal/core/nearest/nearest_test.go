package nearest

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSpellingTellsSlipsFromOtherNames(t *testing.T) {
	known := []string{"billing", "care", "orders", "parcel_agent", "refunds_v1", "shop_eu", "qa", "退款服务"}
	for wrong, want := range map[string]string{
		"biling": "billing", "order": "orders", "odrers": "orders", "crae": "care", "parcel-agent": "parcel_agent",
		"ParcelAgent": "parcel_agent", "parcle_agnt": "", "parcl_agnt": "parcel_agent", "refund_v1": "refunds_v1",
		"退款服": "退款服务", "ｏｒｄｅｒｓ": "orders",
		"refunds_v2": "", "shop_us": "", "shop_es": "", "orders2": "", "qb": "", "shipping": "", "": "",
	} {
		name, found := Spelling(wrong, known)
		assert.Equal(t, want, name, wrong)
		assert.Equal(t, want != "", found, wrong)
	}
}
