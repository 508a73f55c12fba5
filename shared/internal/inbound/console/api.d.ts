// The parts of shared/protocol that the console reads, for the type checker alone.
declare namespace API {
  interface Failure { error_code: string; error_message: string }
  interface Envelope {
    msg_type?: string; task_id?: string; trace_id?: string; correlation_id?: string; sender?: string;
    receiver?: string; metadata?: { path?: string[] }; payload: unknown;
  }
  interface User { id: string; groups?: string[]; issuer?: string }
  interface Status {
    caller: string; role: string; roles?: string[]; user?: User; open: boolean;
    config_version?: number; dead_letters?: number; stranded_rules?: string[]; region?: string;
    troubled_agents?: string[]; stalled_tasks?: string[]; sweep_fault?: string; last_sweep?: string;
  }

  interface SignInOption {
    name: string; issuer: string; client_id: string; scopes: string[]; authorization_endpoint?: string;
  }
  interface TokenRequest {
    issuer: string; code?: string; code_verifier?: string; redirect_uri?: string; refresh_token?: string;
  }

  interface Usage { input_tokens: number; output_tokens: number; cost: number }
  interface UsageRow extends Usage { key: string; issuer?: string; tasks: number }
  interface UsageReport { by: string; rows: UsageRow[]; total: Usage; truncated?: boolean }
  interface PolicyMatch { policy: string; effect: string; agent: string; doubt?: string }
  interface Approval {
    number: number; policy: string; state: string; agent: string; message?: string; doubt?: string;
    approvers?: string[]; requested_at: string; decided_by?: string; decided_at?: string; reason?: string;
  }
  interface AuditEntry { at: string; actor: string; action: string; target: string; detail?: string }
  interface AuditLog { entries: AuditEntry[]; next?: string }

  interface StreamStatus { status: string; agent?: string; detail?: string; payload?: unknown }
  type StreamEvent =
    | { type: "task"; data: { task_id: string; correlation_id: string; trace_id: string } }
    | { type: "status"; data: StreamStatus }
    | { type: "delta"; data: { text: string } }
    | { type: "reset"; data: { reason: string } }
    | { type: "result"; data: Envelope };

  interface Attempt {
    number: number; agent: string; started_at: string; first_piece_at?: string; ended_at?: string; error?: Failure;
    usage?: Usage;
  }
  interface HistoryEntry { at: string; status: string; agent?: string; detail?: string; payload?: unknown }
  interface Routed {
    task_id: string; status: string; sender: string; stage?: string; rule?: string; intent?: string;
    error?: Failure; attempts: Attempt[]; xray_trace_id?: string; request?: Envelope; result?: Envelope; usage?: Usage;
    parent_task_id?: string; retry_of?: string; retried_as?: string;
  }
  interface Task extends Routed {
    receiver: string; correlation_id: string; trace_id: string; root_sender?: string; already_started?: boolean;
    stalled?: boolean; history: HistoryEntry[]; created_at: string; deadline: string; finished_at?: string;
    on_behalf_of?: User; approval?: Approval;
  }
  interface HeldTask extends Task { approval: Approval; request: Envelope }
  interface TaskList { tasks: Task[]; next?: string }
  interface BulkRefusal { task_id: string; error: Failure }
  interface BulkResult {
    matched: number; started: number; children?: number; failed_again?: number; failed_again_since?: string;
    refused?: BulkRefusal[]; next?: string;
  }
  interface Hop extends Routed {
    depth: number; agent?: string; reason?: string; started_at: string; queued_ms: number; latency_ms: number;
    first_piece_ms?: number; approvals?: Approval[]; total_usage?: Usage;
  }
  interface Trace { trace_id: string; hops: Hop[]; usage?: Usage; truncated?: boolean }
  interface Explanation {
    stage?: string; rule?: string; action?: string; intent?: string; target?: string; targets?: string[];
    reason?: string; threshold?: number; error?: Failure;
    considered?: { stage: string; rule?: string; matched: boolean; reason: string }[];
    closest?: IntentScore[]; policies?: PolicyMatch[];
  }
  interface IntentScore { intent: string; score: number }
  interface UnroutedPhrase { text: string; count: number; last_seen: string; closest: IntentScore[] }

  interface Turn { task_id: string; role: string; content: string; agent: string; intent?: string; time: string }
  interface Conversation { correlation_id: string; sender: string; agent?: string; intent?: string; turns: Turn[] }

  interface Agent {
    id: string; status: string; detail?: string; description?: string; endpoint?: string; format?: string;
    capabilities?: string[]; load?: number; last_heartbeat?: string; trouble?: { since: string; reason: string };
  }
  interface AgentTraffic { id: string; attempts: number; errors: number; error_rate: number; mean_latency_ms: number }
  interface Call { from: string; to: string; calls: number; errors: number }
  interface Traffic { sampled: number; agents: AgentTraffic[]; calls: Call[] }

  type Target = string | { labels: Record<string, string> };
  interface Action { type: string; target?: Target; targets?: Target[]; fallback?: Target[] }
  interface Rule {
    name: string; description?: string; priority?: number; enabled?: boolean; pinned?: boolean;
    match?: Record<string, unknown>; action: Action;
  }
  type Splits = Record<string, Record<string, number>>;
  interface RuleDay { day: string; hits: number }
  interface RuleStats {
    name: string; hits: number; hit_rate: number; mean_latency_ms: number; dead: boolean;
    shadowed_by: string[]; days: RuleDay[];
  }
  interface Reroute {
    task_id: string; text?: string; from: string; from_rule?: string; from_policy?: string;
    to: string; to_rule?: string; to_policy?: string;
  }
  interface Replay { replayed: number; changed: Reroute[] | null }
  interface Applied { version: number; diff?: string; warnings?: string[]; replay?: Replay }
  interface Version { version: number; author: string; at: string; note?: string; diff?: string }

  interface DeadLetter {
    id: string; source: string; reason: string; at: string; task_id?: string; destination?: string; body: string;
  }
}

interface JSON {
  rawJSON?(text: string): unknown;
}
