// Package chat holds a conversation with a router's agents, a line at a time.
package chat

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/agent-reach/agent-reach/cmd/reach/internal/display"
	"github.com/agent-reach/agent-reach/cmd/reach/internal/live"
	"github.com/agent-reach/agent-reach/cmd/reach/internal/view"
	"github.com/agent-reach/agent-reach/shared/client"
	"github.com/agent-reach/agent-reach/shared/protocol"
)

// Commands lists what a line may say instead of a turn.
const Commands = "/why explains the last turn, /new starts another conversation, and /quit or Ctrl-D ends the chat."

// recalledMessages is how much of a resumed conversation is shown again.
const recalledMessages = 6

// command matches a line that is one word after a slash. A line that only starts with a slash is a turn.
var command = regexp.MustCompile(`^/[A-Za-z?]+$`)

// Chat is a conversation in the terminal.
type Chat struct {
	// Patient waits for a turn's answer, however long that takes. Router is for the other calls, which are short.
	Patient, Router *client.Client
	// Request is every turn's envelope but for the payload. Without a CorrelationID, a new conversation starts.
	Request protocol.Envelope
	// Out gets the conversation. Notes gets prompts, hints and errors.
	Out, Notes *display.Printer
	// Interactive says that a person types the lines. JSON prints each answer's envelope instead of its text.
	Interactive, JSON bool
	// Stream shows each answer as it is written.
	Stream bool
	// OnWait is that of a streamed answer's [live.Preview].
	OnWait func(taskID string)
	// Advise says what to do about an error, or returns "".
	Advise func(error) string
	// ResumeCommand is the command line that goes on with a conversation.
	ResumeCommand func(correlationID string) string

	// last is the newest turn of this conversation, and resumable says that the router has seen one.
	last      *turn
	resumable bool
	// sent and answered say whether any turn of the chat was.
	sent, answered bool
}

type turn struct{ request, reply protocol.Envelope }

// NewID returns a correlation_id that is short enough to type.
func NewID() string { return "chat_" + strings.ToLower(rand.Text()[:10]) }

// Run sends each line of the input as a turn, until the input or ctx ends. A turn that fails does not end it.
func (c *Chat) Run(ctx context.Context, input io.Reader) error {
	c.open(ctx)
	defer c.sayHowToResume()
	lines := lineReader{source: bufio.NewReader(input)}
	for c.Out.Err() == nil {
		line, err := c.prompt(ctx, &lines)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		if quit := c.handle(ctx, strings.TrimSpace(line)); quit {
			break
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	if c.sent && !c.answered {
		return errors.New("no turn was answered")
	}
	return nil
}

func (c *Chat) open(ctx context.Context) {
	resumed := c.Request.CorrelationID != ""
	c.Request.CorrelationID = cmp.Or(c.Request.CorrelationID, NewID())
	if !c.Interactive {
		return
	}
	c.Notes.Linef("Conversation %s. %s", c.Request.CorrelationID, Commands)
	if !resumed {
		return
	}
	// An unknown id starts a conversation, and any other failure shows at the first turn.
	user, _ := c.Request.OnBehalfOf()
	earlier, _ := c.Router.Conversation(ctx, c.Request.CorrelationID, c.Request.Sender, user.ID)
	view.Turns(c.Notes, earlier.Turns[max(len(earlier.Turns)-recalledMessages, 0):])
	c.resumable = len(earlier.Turns) > 0
}

// prompt reads a line. At a prompt, Ctrl-C is as good a way to leave as Ctrl-D.
func (c *Chat) prompt(ctx context.Context, lines *lineReader) (string, error) {
	if !c.Interactive {
		return lines.next(ctx)
	}
	c.Notes.Prompt(view.UserPrompt)
	line, err := lines.next(ctx)
	if err != nil {
		c.Notes.Blank()
	}
	if ctx.Err() != nil {
		return "", io.EOF
	}
	return line, err
}

func (c *Chat) handle(ctx context.Context, line string) (quit bool) {
	if !command.MatchString(line) {
		if line != "" {
			c.say(ctx, line)
		}
		return false
	}
	switch strings.ToLower(line) {
	case "/quit", "/exit":
		return true
	case "/new":
		c.sayHowToResume()
		c.Request.CorrelationID, c.last, c.resumable = NewID(), nil, false
		c.Notes.Linef("This is a new conversation, %s.", c.Request.CorrelationID)
	case "/why":
		c.report(ctx, c.explainLast(ctx))
	default:
		c.Notes.Linef("%s", Commands)
	}
	return false
}

func (c *Chat) say(ctx context.Context, text string) {
	c.sent = true
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		c.report(ctx, errors.New("the line is not UTF-8 text, and was not sent"))
		return
	}
	if !c.Interactive && !c.JSON {
		view.Said(c.Out, text) // No terminal has echoed it.
	}
	request := c.Request
	request.Payload, _ = json.Marshal(map[string]string{"question": text}) // strings always encode
	outcome, err := c.send(ctx, request)
	reply := outcome.Reply
	if c.Interactive && ctx.Err() != nil {
		c.Notes.Blank() // The terminal has echoed ^C.
	}
	c.last = &turn{request, reply}
	c.answered = c.answered || err == nil
	c.resumable = c.resumable || reply.TaskID != "" || ctx.Err() != nil
	switch {
	case c.JSON && reply.MsgType != "":
		c.Out.JSONLine(reply)
	case err == nil && !view.Says(reply.Payload, outcome.Shown):
		task, _ := c.Router.Task(ctx, reply.TaskID) // Without it, the answer shows no reason.
		view.Answer(c.Out, reply, task)
	}
	c.report(ctx, err)
}

func (c *Chat) send(ctx context.Context, request protocol.Envelope) (live.Outcome, error) {
	if !c.Stream {
		reply, err := c.Patient.Send(ctx, request)
		return live.Outcome{Reply: reply}, err
	}
	speaker := func(taskID, agent string) string {
		task, _ := c.Router.Task(ctx, taskID) // Without it, the answer shows no reason.
		return view.Speaker(cmp.Or(agent, task.Receiver), task)
	}
	preview := live.Preview{Out: c.Out, Notes: c.Notes, Speaker: speaker, Indent: view.MessageIndent, OnWait: c.OnWait}
	return preview.Show(live.Send(ctx, c.Patient, request))
}

// explainLast shows the last turn's trace. A turn that was refused has none, so the router explains it anew.
func (c *Chat) explainLast(ctx context.Context) error {
	out := c.Out
	if c.JSON {
		out = c.Notes
	}
	switch {
	case c.last == nil:
		c.Notes.Linef("There is no turn to explain yet.")
	case c.last.reply.TaskID == "":
		explanation, err := c.Router.Explain(ctx, c.last.request)
		if err != nil {
			return err
		}
		view.Explanation(out, explanation)
	default:
		trace, err := c.Router.Trace(ctx, c.last.reply.TraceID, client.TraceOptions{})
		if err != nil {
			return err
		}
		view.Trace(out, trace)
	}
	return nil
}

// report shows an error, unless the chat was interrupted.
func (c *Chat) report(ctx context.Context, err error) {
	if err == nil || ctx.Err() != nil {
		return
	}
	c.Notes.Linef("Error: %v", err)
	if advice := c.Advise(err); advice != "" {
		c.Notes.Linef("%s", advice)
	}
}

func (c *Chat) sayHowToResume() {
	if c.resumable {
		c.Notes.Linef("Go on with `%s`.", c.ResumeCommand(c.Request.CorrelationID))
	}
}
