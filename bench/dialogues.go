package main

import (
	"encoding/json"
	"fmt"
	"strings"
)

// topic is an intent of a shop's help desk, with what customers say about it. No sentence is one of the examples.
type topic struct {
	intent   string
	examples []string
	// openers bring the topic up, and followUps go on with it. ITEM, DAY and NUMBER stand for details that vary.
	openers, followUps []string
}

var topics = []topic{
	{
		intent: "orders",
		examples: []string{
			"where is my order", "has my package shipped yet", "track my delivery", "when will my parcel arrive",
			"check the status of order 12345", "my delivery is late", "change the delivery address of my order",
		},
		openers: []string{
			"I bought a ITEM on DAY. Can you tell me where my order NUMBER is?",
			"When will the parcel with my ITEM arrive? The order number is NUMBER.",
		},
		followUps: []string{
			"Could it come on DAY instead? I am away until then.",
			"The tracking page for NUMBER has not changed since DAY.",
			"Please leave the ITEM with the neighbour at number NUMBER.",
		},
	},
	{
		intent: "refunds",
		examples: []string{
			"I want a refund", "the item arrived broken", "how do I return this product", "I would like my money back",
			"can I exchange it for another size", "I need a return label", "the product is damaged",
		},
		openers: []string{
			"The ITEM that I got on DAY is broken, and I want a refund. It is item NUMBER.",
			"How do I return the ITEM and get my money back? The label says NUMBER.",
		},
		followUps: []string{
			"Yes, the ITEM is still in its box, with the sticker NUMBER.",
			"I could send it back on DAY. Is that soon enough?",
			"How long does the refund for NUMBER take once you have the ITEM?",
		},
	},
	{
		intent: "account",
		examples: []string{
			"I forgot my password", "I can't log in to my account", "change my email address", "delete my profile",
			"the verification code never came", "reset my password", "my account is locked",
		},
		openers: []string{
			"I can't log in to my account since DAY. It shows error NUMBER.",
			"Can you reset my password? I forgot it, and my customer number is NUMBER.",
		},
		followUps: []string{
			"I tried that on DAY, and the code NUMBER did not work.",
			"Will the ITEM still be on my wish list afterwards?",
			"Yes, my phone number still ends in NUMBER.",
		},
	},
	{
		intent: "billing",
		examples: []string{
			"I was charged twice", "send me the invoice", "my card payment failed", "cancel my subscription",
			"why is my bill so high", "update my credit card", "I need a copy of my invoice",
		},
		openers: []string{
			"Why was my card charged twice for the ITEM on DAY? The reference is NUMBER.",
			"Please send me the invoice for the ITEM, with the reference NUMBER on it.",
		},
		followUps: []string{
			"It is the card that ends in NUMBER, which I used on DAY.",
			"My bank says that the payment went out on DAY.",
			"Thanks. Can it show the tax on the ITEM separately?",
		},
	},
	{
		intent: "store",
		examples: []string{
			"what are your opening hours", "where is your nearest shop", "are you open on Sundays",
			"is there parking at the store", "when do you close today", "how do I get to your shop",
		},
		openers: []string{
			"What are your opening hours on DAY? I would like to look at a ITEM.",
			"Where is your nearest shop? My postcode is NUMBER.",
		},
		followUps: []string{
			"Is there parking nearby on DAY, or should I take bus NUMBER?",
			"Do they have the ITEM on show there?",
			"Good, then I will come by on DAY after work.",
		},
	},
}

var (
	items = strings.Fields("kettle lamp jacket backpack blender monitor tent rug printer helmet toaster keyboard")
	days  = strings.Fields("Monday Tuesday Wednesday Thursday Friday Saturday")
)

func oneOf[T any](list []T) T { return list[letters.IntN(len(list))] }

func intentsConfig() string {
	var config strings.Builder
	config.WriteString("intents:\n")
	for _, t := range topics {
		fmt.Fprintf(&config, "  %s: {examples: %s}\n", t.intent, must(json.Marshal(t.examples)))
	}
	return config.String()
}

// dialogue makes up what one customer says. Every third turn opens another topic.
func dialogue(turns int) []string {
	at := letters.IntN(len(topics))
	sentences := make([]string, turns)
	for i := range sentences {
		sentence := oneOf(topics[at].followUps)
		if i%3 == 0 {
			at = (at + 1 + letters.IntN(len(topics)-1)) % len(topics)
			sentence = oneOf(topics[at].openers)
		}
		number := fmt.Sprint(10_000 + letters.IntN(90_000))
		sentences[i] = strings.NewReplacer("ITEM", oneOf(items), "DAY", oneOf(days), "NUMBER", number).Replace(sentence)
	}
	return sentences
}
