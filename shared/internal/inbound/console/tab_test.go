//go:build browser

package console_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	patience     = time.Minute
	pollInterval = 25 * time.Millisecond
	phoneWidth   = 360
)

// chromium is the one browser in which every test opens a tab.
var chromium context.Context

func TestMain(m *testing.M) {
	// chromedp adds --no-sandbox by itself, and only for root.
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(cmp.Or(os.Getenv("REACH_TEST_BROWSER"), "chromium")),
		chromedp.DisableGPU, chromedp.WindowSize(1280, 900),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	defer stop()
	var closeBrowser context.CancelFunc
	chromium, closeBrowser = chromedp.NewContext(allocator)
	defer closeBrowser()
	if err := chromedp.Do(chromium); err != nil {
		panic(fmt.Errorf("start the browser (REACH_TEST_BROWSER names it): %w", err))
	}
	m.Run()
}

// tab acts as a reader would: it finds things by their words, and uses the mouse and the keyboard.
type tab struct {
	t   *testing.T
	ctx context.Context
}

// newTab fails the test on any uncaught exception, and on anything that the security policy had to block.
func newTab(t *testing.T, url string) tab {
	ctx, closeTab := chromedp.NewContext(chromium, chromedp.WithNewWindow(true))
	messages, done := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(done)
		for message, err := range messages {
			if err != nil {
				return
			}
			// The browser logs every refusal that the API gives, under "network".
			failed := message.IsException() || message.Type == "error" && message.Source != "network"
			assert.False(t, failed, "the page logged: %s", message)
		}
	}()
	t.Cleanup(func() {
		closeTab()
		<-done
	})
	b := tab{t, ctx}
	b.do(chromedp.Navigate(url))
	return b
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	require.NoError(b.t, chromedp.Do(ctx, steps...))
}

// until calls a JavaScript function until it gives something other than null, and returns that.
func until[T any](b tab, function string, args ...any) T {
	b.t.Helper()
	list, err := json.Marshal(append([]any{}, args...))
	require.NoError(b.t, err)
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	for ctx.Err() == nil {
		var value T
		evaluate := chromedp.Evaluate[T](fmt.Sprintf("(%s)(...%s)", function, list), chromedp.EvalAwaitPromise)
		value, err = chromedp.Run(ctx, evaluate)
		if err == nil {
			return value
		}
		time.Sleep(pollInterval)
	}
	page, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("location.href + '\\n' + document.body.innerText"))
	b.t.Fatalf("gave up on %s: %v\n%s", list, err, page)
	panic("unreachable")
}

const find = `[...document.querySelectorAll(selector)]` +
	`.find((e) => e.checkVisibility() && words.every((word) => (e.innerText ?? "").includes(word)))`

// see waits for a visible element that holds all the words.
func (b tab) see(selector string, words ...string) {
	b.t.Helper()
	until[string](b, `(selector, words) => `+find+`?.innerText`, selector, append([]string{}, words...))
}

func (b tab) seeNo(selector string, words ...string) {
	b.t.Helper()
	until[bool](b, `(selector, words) => !`+find+` || null`, selector, append([]string{}, words...))
}

// point is a place in the window.
type point struct{ X, Y float64 }

// hover moves the mouse onto an element, and follows it if a refresh has moved it meanwhile.
func (b tab) hover(selector string, words ...string) point {
	b.t.Helper()
	const locate = `(selector, words) => {
		const element = ` + find + `;
		element.scrollIntoView({block: "nearest"});
		const box = element.getClientRects()[0];
		return {X: box.x + box.width / 2, Y: box.y + box.height / 2};
	}`
	words = append([]string{}, words...)
	for at := until[point](b, locate, selector, words); ; {
		// A hand comes from somewhere. A second click with no move before it is half of a double click.
		b.moveTo(point{at.X - 10, at.Y})
		b.moveTo(at)
		now := until[point](b, locate, selector, words)
		if now == at {
			return at
		}
		at = now
	}
}

func (b tab) mouse(event input.DispatchMouseEventParams) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, input.DispatchMouseEvent, event)
	require.NoError(b.t, err)
}

func (b tab) moveTo(at point) {
	b.t.Helper()
	b.mouse(input.DispatchMouseEventParams{Type: "mouseMoved", X: at.X, Y: at.Y})
}

// lookAway takes the mouse and the focus off the page, so that nothing is held back.
func (b tab) lookAway() {
	b.t.Helper()
	b.moveTo(point{1, 1})
	until[bool](b, `() => (document.activeElement.blur(), true)`)
}

// clickAt clicks without moving. The second click of a double click has the count 2.
func (b tab) clickAt(at point, count int64) {
	b.t.Helper()
	b.mouse(input.DispatchMouseEventParams{Type: "mousePressed", X: at.X, Y: at.Y, Button: "left", ClickCount: count})
	b.mouse(input.DispatchMouseEventParams{Type: "mouseReleased", X: at.X, Y: at.Y, Button: "left", ClickCount: count})
}

func (b tab) click(selector string, words ...string) point {
	b.t.Helper()
	at := b.hover(selector, words...)
	b.clickAt(at, 1)
	return at
}

// doubleClick gives the place, for a further click after the answer has come.
func (b tab) doubleClick(selector string, words ...string) point {
	b.t.Helper()
	at := b.click(selector, words...)
	b.clickAt(at, 2)
	return at
}

// holdEnter sends what a keyboard does while Enter stays down.
func (b tab) holdEnter() {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{
		Type: "keyDown", Key: "Enter", Text: "\r", WindowsVirtualKeyCode: 13, AutoRepeat: new(true),
	})
	require.NoError(b.t, err)
}

// skip puts the page's clock forward, so that a refresh or another try is due.
func (b tab) skip(d time.Duration) {
	b.t.Helper()
	until[bool](b, `(ms) => {
		const before = Date.now;
		Date.now = () => before() + ms;
		return true;
	}`, d.Milliseconds())
}

// hurry makes the page's clock run ten times as fast, so that refreshes and further tries come soon.
func (b tab) hurry() {
	b.t.Helper()
	until[bool](b, `() => {
		const before = Date.now, start = before();
		Date.now = () => start + 10 * (before() - start);
		return true;
	}`)
}

// focus puts the keyboard on an element.
func (b tab) focus(selector string, words ...string) {
	b.t.Helper()
	until[bool](b, `(selector, words) => (`+find+`.focus(), true)`, selector, append([]string{}, words...))
}

// rowAt gives the name of the row that is at a place.
func (b tab) rowAt(at point) string {
	b.t.Helper()
	return until[string](
		b,
		`(at) => document.elementFromPoint(at.X, at.Y).closest("[data-row]")?.dataset.row ?? ""`,
		at,
	)
}

func (b tab) press(keys string, modifiers ...chromedp.Modifier) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys, chromedp.KeyModifiers(modifiers...)))
}

// enter replaces the text of the field with that name.
func (b tab) enter(name, text string) {
	b.t.Helper()
	until[bool](b, `(name, text) => {
		const field = document.querySelector("[name=" + name + "]");
		field.focus();
		field.select();
		return document.execCommand("insertText", false, text) || null;
	}`, name, text)
}

func (b tab) value(name string) string {
	b.t.Helper()
	return until[string](b, `(name) => document.querySelector("[name=" + name + "]").value`, name)
}

func (b tab) width() int {
	b.t.Helper()
	return until[int](b, `() => document.documentElement.scrollWidth`)
}

// open goes to a place, and returns once the console has been told.
func (b tab) open(place string) {
	b.t.Helper()
	until[bool](b, `(place) => new Promise((resolve) => {
		const before = location.href;
		addEventListener("hashchange", () => resolve(true), {once: true});
		location.hash = "#/" + place;
		if (location.href === before) resolve(true);
	})`, place)
}

// goTo opens the console of a router, and signs in if there is a key.
func (b tab) goTo(router, key string) {
	b.t.Helper()
	b.do(chromedp.Navigate(router + "/console/"))
	if key != "" {
		b.enter("key", key)
		b.press(kb.Enter)
	}
}
