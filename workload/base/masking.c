#include "workload/base/masking.h"

#include <ctype.h>
#include <string.h>

#include "workload/base/credentials.h"

#define SPACES " \t\r\n"
#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"
#define DIGITS "0123456789"
#define NAME_CHARACTERS LOWER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS "_.-"
/* A URL's user with a name this long is a token. */
#define SHORTEST_TOKEN 20

/* Options whose names say nothing, of programs that are known for them. */
static const struct client {
    const char *programs;
    const char *options;
    bool is_joined_only; /* the next word is something else */
    bool has_user;       /* the value is USER:PASSWORD */
} CLIENTS[] = {
    {"mysql mysqldump mysqladmin mysqlimport mysqlslap mariadb mariadb-dump", "-p", true},
    {"sshpass mongo mongosh mongodump mongorestore login", "-p"},
    {"redis-cli redis-benchmark valkey-cli", "-a"},
    {"curl", "-u -U --user --proxy-user", false, true},
};

/* The value of these may be USER:PASSWORD in any program, or else USER:GROUP. */
static const char LOGINS[] = "--user -user --username --proxy-user --login --userpwd";
static const char CONTAINER_TOOLS[] =
    "docker docker-compose podman nerdctl buildah ctr runc crun start-stop-daemon";
static const char GROUPS[] = "root wheel staff users nobody nogroup daemon www-data";

/* Whoever knows the rest of such a URL can post to it. The host may have further labels. */
static const char *const WEBHOOKS[] = {
    "hooks.slack.com/services/",      "hooks.slack.com/workflows/",
    "hooks.slack.com/triggers/",      "discord.com/api/webhooks/",
    "discordapp.com/api/webhooks/",   "discord.com/api/v10/webhooks/",
    "webhook.office.com/webhookb2/",  "outlook.office.com/webhook/",
    "outlook.office365.com/webhook/", "hooks.zapier.com/hooks/",
    "api.telegram.org/bot",
};

struct span {
    const char *begin;
    const char *end;
};

/* A word may hold a script, a URL, JSON or a list of pairs, so names are looked for all over it. */
struct scan {
    const char *word;
    const char *copied; /* all before it is in `out` */
    struct loom_bytes out;
    bool is_script;
    bool is_header;
    char quote;              /* the one that is open */
    const char *no_login_to; /* no @ comes before it, so none is looked for again */
    const struct client *client;
    bool is_about_container;
    bool follows_set; /* as in `config set NAME VALUE` */
    struct span name; /* that ended the word before, and may take this one as its value */
};

static size_t size_of(struct span span)
{
    return (size_t)(span.end - span.begin);
}

static bool is_among(struct span span, const char *words)
{
    return loom_is_among(span.begin, size_of(span), words);
}

static bool is_any(char character, const char *characters)
{
    return character && strchr(characters, character);
}

/* Returns where the scan goes on. */
static const char *hide(struct scan *scan, struct span secret)
{
    if (secret.begin < secret.end) {
        loom_bytes_append(&scan->out, scan->copied, (size_t)(secret.begin - scan->copied));
        loom_bytes_append(&scan->out, LOOM_MASK, strlen(LOOM_MASK));
        scan->copied = secret.end;
    }
    return secret.end;
}

/* The size of the quote at `at`, which may be escaped for an outer shell, or 0. */
static size_t quote_at(const char *at)
{
    return is_any(*at, "'\"") ? 1 : *at == '\\' && is_any(at[1], "'\"") ? 2 : 0;
}

static const char *after_quoted(const char *at)
{
    size_t size = quote_at(at);
    const char *end = at + size;
    while (*end && strncmp(end, at, size) != 0)
        end += *end == '\\' && end[1] && *at == '"' ? 2 : 1;
    return *end ? end + size : end;
}

static bool starts_pair(const char *at)
{
    at += *at == ' ';
    at += strspn(at, NAME_CHARACTERS);
    if (*at == ' ') /* as in "User Id" */
        at += 1 + strspn(at + 1, NAME_CHARACTERS);
    return *at == '=';
}

/* A value ends at one of `stops`, or at one of `separators` if a pair or an option follows. */
static struct span value_at(const struct scan *scan, const char *begin, const char *stops,
                            const char *separators)
{
    const char *at = begin;
    if (*at == '{') {
        at = strchrnul(at, '}');
    } else if (quote_at(at)) {
        at = after_quoted(at);
        if (is_any(*at, SPACES ",;)]}") || *at == scan->quote)
            return (struct span){begin, at};
    }
    while (*at && !is_any(*at, stops)) {
        if (is_any(*at, separators) && ((*at == ' ' && at[1] == '-') || starts_pair(at + 1)))
            break;
        if (*at == ';' && is_any(';', separators) && (!at[1] || at[1] == scan->quote))
            break;
        if (*at == scan->quote && !isalnum((unsigned char)at[1]))
            break;
        if (quote_at(at) == 1 && !scan->quote && scan->is_script)
            at = after_quoted(at);
        else
            at += *at == '\\' && at[1] ? 2 : 1;
    }
    return (struct span){begin, at};
}

static struct span shell_word_at(const struct scan *scan, const char *begin)
{
    return value_at(scan, begin, scan->is_script && !scan->quote ? SPACES ";&|" : SPACES, "");
}

static struct span unquoted(struct span value)
{
    size_t size = quote_at(value.begin);
    if (size && size_of(value) >= 2 * size && memcmp(value.begin, value.end - size, size) == 0)
        return (struct span){value.begin + size, value.end - size};
    return value;
}

/* Asked before a value's end is looked for, which for every name would take quadratic time. */
static bool may_be_credential(struct span name, enum loom_binding binding)
{
    return loom_is_credential(name.begin, size_of(name), binding, LOOM_MASK, strlen(LOOM_MASK));
}

static const char *hide_value(struct scan *scan, struct span name, enum loom_binding binding,
                              struct span value)
{
    struct span inner = unquoted(value);
    if (!loom_is_credential(name.begin, size_of(name), binding, inner.begin, size_of(inner)))
        return NULL;
    hide(scan, inner);
    return value.end;
}

/* Each of the following returns where the scan goes on, or NULL if it found nothing to hide. */

static const char *take_assignment(struct scan *scan, struct span name, const char *at)
{
    const char *before = name.begin;
    while (before > scan->word && before[-1] == ' ')
        before--;
    int separator = before > scan->word ? before[-1] : 0;
    bool is_spaced = before < name.begin;
    bool is_query = !is_spaced && (separator == '?' || separator == '&');
    enum loom_binding binding = is_query ? LOOM_BINDING_QUERY : LOOM_BINDING_JOINED;
    const char *begin = at + 1;
    if (*begin == '=' || !may_be_credential(name, binding))
        return NULL;
    /* With a space before the sign it is code, unless it is a literal or a connection string. */
    if (at[-1] == ' ') {
        begin += strspn(begin, " ");
        if (!quote_at(begin) && separator != ';')
            return NULL;
    }
    struct span value;
    if (name.begin == scan->word && *name.begin == '-' && !scan->is_script)
        value = (struct span){begin, strchr(begin, '\0')};
    else if (is_query)
        value = value_at(scan, begin, SPACES "&", "");
    else if ((scan->is_script && !scan->quote) || (is_spaced && separator != ';'))
        value = shell_word_at(scan, begin);
    else
        value = value_at(scan, begin, "", separator == ';' ? ";" : separator == ',' ? "," : " ;&,");
    return hide_value(scan, name, binding, value);
}

/* A header, a member of JSON, or an option such as -password:x. An image's tag is none of those. */
static const char *take_field(struct scan *scan, struct span name, const char *at)
{
    int before = name.begin > scan->word ? name.begin[-1] : 0;
    bool starts_text = !before || is_any((char)before, "'\"={\n");
    bool is_header = scan->is_header || strncasecmp(name.begin, "x-", 2) == 0 ||
                     is_among(name, "authorization -Hauthorization proxy-authorization cookie") ||
                     (starts_text && at[1] == ' ');
    bool is_option = *name.begin == '-' || (starts_text && is_among(name, "pass"));
    if (at[1] == ':' || !(at > name.end || is_header || is_option) ||
        !may_be_credential(name, LOOM_BINDING_JOINED))
        return NULL;
    const char *begin = at + 1 + strspn(at + 1, " ");
    struct span scheme = {begin, begin + strspn(begin, NAME_CHARACTERS)};
    if (is_among(scheme, "bearer basic token digest negotiate apikey") && is_any(*scheme.end, " "))
        begin = scheme.end + 1;
    else if (is_among(scheme, "bearer") && !*scheme.end)
        return NULL;
    if (at > name.end)
        return hide_value(scan, name, LOOM_BINDING_JOINED, value_at(scan, begin, ",}", ""));
    return hide_value(scan, name, LOOM_BINDING_JOINED,
                      scan->is_script && !scan->quote ? shell_word_at(scan, begin)
                                                      : value_at(scan, begin, "\r\n", ""));
}

/* USER:PASSWORD@HOST. Passwords are often written without the escapes that a URL asks for. */
static const char *take_login(struct scan *scan, const char *user, bool is_url)
{
    if (user < scan->no_login_to)
        return NULL;
    const char *sign = user + strcspn(user, is_url ? SPACES "@" : SPACES "@/");
    scan->no_login_to = is_url || *sign != '/' ? sign : user;
    const char *colon = user + strcspn(user, SPACES ":/?\"");
    if (*sign != '@' || *user == '[' || strncmp(sign, "@sha256:", 8) == 0)
        return NULL;
    const char *port_end = *colon == ':' ? colon + 1 + strspn(colon + 1, DIGITS) : colon;
    if (*colon != ':' || (port_end > colon + 1 && is_any(*port_end, "/?,'\""))) {
        scan->no_login_to = user;
        return sign < colon && sign - user >= SHORTEST_TOKEN ? hide(scan, (struct span){user, sign})
                                                             : NULL;
    }
    if (sign < colon && *(sign = colon + strcspn(colon, SPACES "@/")) != '@')
        return NULL;
    sign = memrchr(sign, '@', strcspn(sign, SPACES "/?,'\""));
    bool is_token = sign == colon + 1 || is_among((struct span){colon + 1, sign}, "x-oauth-basic");
    return hide(scan, is_token && colon - user >= SHORTEST_TOKEN ? (struct span){user, colon}
                                                                 : (struct span){colon + 1, sign});
}

static const char *take_webhook(struct scan *scan, const char *host)
{
    const char *path = host + strspn(host, NAME_CHARACTERS);
    for (size_t i = 0; i < LOOM_COUNT(WEBHOOKS); i++) {
        size_t host_size = strcspn(WEBHOOKS[i], "/");
        size_t size = strlen(WEBHOOKS[i]);
        if ((size_t)(path - host) < host_size ||
            strncasecmp(path - host_size, WEBHOOKS[i], size) != 0)
            continue;
        const char *secret = path - host_size + size;
        return hide(scan, (struct span){secret, secret + strcspn(secret, SPACES "?#'\"\\,;&|)>")});
    }
    return NULL;
}

static const char *take_colon(struct scan *scan, struct span name, const char *at)
{
    if (strncmp(at, "://", 3) == 0) {
        const char *end = take_webhook(scan, at + 3);
        return end ? end : take_login(scan, at + 3, true);
    }
    const char *next = take_field(scan, name, at);
    if (next || at > name.end)
        return next;
    if (is_among(name, "thin oci")) { /* Oracle's USER/PASSWORD@HOST */
        const char *slash = at + 1 + strspn(at + 1, NAME_CHARACTERS);
        const char *sign = *slash == '/' ? slash + strcspn(slash, SPACES "@:") : slash;
        return sign > slash && *sign == '@' ? hide(scan, (struct span){slash + 1, sign}) : NULL;
    }
    bool starts_value = name.begin == scan->word || is_any(name.begin[-1], SPACES "='\"");
    return starts_value && !is_among(name, "mailto npm") ? take_login(scan, name.begin, false)
                                                         : NULL;
}

static bool is_client_option(const struct scan *scan, struct span name)
{
    return scan->client && is_among(name, scan->client->options) &&
           memmem(scan->client->options, strlen(scan->client->options), name.begin, size_of(name));
}

static const char *hide_for_client(struct scan *scan, struct span value)
{
    struct span secret = unquoted(value);
    if (scan->client->has_user) {
        const char *colon = memchr(secret.begin, ':', size_of(secret));
        secret.begin = colon ? colon + 1 : secret.end;
    } else {
        scan->client = NULL; /* as in `sshpass -p SECRET ssh -p 22` */
    }
    hide(scan, secret);
    return value.end;
}

static bool is_group(const struct scan *scan, struct span user, struct span group)
{
    bool is_number = group.begin + strspn(group.begin, DIGITS) >= group.end;
    bool is_word = group.begin + strspn(group.begin, LOWER_CASE "-_") >= group.end;
    if (is_number)
        return isdigit((unsigned char)*user.begin) || scan->is_about_container ||
               size_of(group) <= 4;
    return (is_word && scan->is_about_container) || *group.begin == '$' ||
           is_among(group, GROUPS) ||
           (size_of(user) == size_of(group) && memcmp(user.begin, group.begin, size_of(user)) == 0);
}

static const char *hide_password(struct scan *scan, struct span value)
{
    struct span login = unquoted(value);
    const char *colon = memchr(login.begin, ':', size_of(login));
    if (!colon || strncmp(colon, "://", 3) == 0 ||
        is_group(scan, (struct span){login.begin, colon}, (struct span){colon + 1, login.end}))
        return NULL;
    hide(scan, (struct span){colon + 1, login.end});
    return value.end;
}

static bool is_option(struct span word)
{
    const char *end = word.begin + strspn(word.begin, LOWER_CASE "-_");
    return *word.begin == '-' &&
           (size_of(word) <= 2 || (word.begin[1] == '-' && (end >= word.end || *end == '=')));
}

static bool takes_next_word(const struct scan *scan, struct span name)
{
    if (is_client_option(scan, name))
        return !scan->client->is_joined_only;
    if (is_among(name, LOGINS))
        return true;
    bool is_bearer = size_of(name) == 6 && memcmp(name.begin, "Bearer", 6) == 0;
    return (*name.begin == '-' || scan->follows_set || is_bearer) &&
           may_be_credential(name, LOOM_BINDING_APART);
}

static const char *take_next_word(struct scan *scan, struct span name, struct span value)
{
    if (is_client_option(scan, name))
        return hide_for_client(scan, value);
    if (is_option(value))
        return NULL;
    return is_among(name, LOGINS) ? hide_password(scan, value)
                                  : hide_value(scan, name, LOOM_BINDING_APART, value);
}

static const char *take_joined_option(struct scan *scan, struct span name)
{
    bool is_long = name.begin[1] == '-';
    const char *begin = is_long ? name.end + (*name.end == '=') : name.begin + 2;
    if (size_of(name) < 2 || !*begin || is_any(*begin, SPACES))
        return NULL;
    bool is_clients = is_client_option(scan, is_long ? name : (struct span){name.begin, begin});
    if (!is_clients && !(is_long && *name.end == '=' && is_among(name, LOGINS)))
        return NULL;
    bool is_whole = name.begin == scan->word && !scan->is_script;
    struct span value =
        is_whole ? (struct span){begin, strchr(begin, '\0')} : shell_word_at(scan, begin);
    return is_clients ? hide_for_client(scan, value) : hide_password(scan, value);
}

static const char *take_name(struct scan *scan, struct span name)
{
    const char *next = take_joined_option(scan, name);
    if (next)
        return next;
    /* The name may be quoted by itself, as in JSON or in a list of arguments. */
    size_t quote = quote_at(name.end);
    bool is_quoted = quote && name.begin > scan->word && name.begin[-1] == name.end[quote - 1];
    const char *after = is_quoted ? name.end + quote : name.end;
    const char *at = after + (is_quoted && *after == ',');
    for (size_t gap; (gap = strncmp(at, "\\\n", 2) == 0 ? 2 : strspn(at, " \t"));)
        at += gap;
    char open = scan->quote;
    if (is_quoted && quote == 1 && open == *name.end)
        scan->quote = '\0';
    if (*at == '=')
        next = take_assignment(scan, name, at);
    else if (*at == ':' && (at == name.end || is_quoted))
        next = take_colon(scan, name, at);
    else if (!*after && takes_next_word(scan, name) &&
             (name.begin == scan->word || *name.begin == 'B'))
        scan->name = name;
    else if (at > after && takes_next_word(scan, name))
        next = take_next_word(scan, name, shell_word_at(scan, at));
    if (next)
        return next;
    scan->quote = open;
    scan->follows_set = is_among(name, "set");
    scan->is_about_container |= is_among(name, CONTAINER_TOOLS);
    for (size_t i = 0; i < LOOM_COUNT(CLIENTS); i++)
        if (is_among(name, CLIENTS[i].programs) && (!*name.end || is_any(*name.end, SPACES)))
            scan->client = &CLIENTS[i];
    return name.end;
}

static void scan_word(struct scan *scan, const char *word, const char *before)
{
    const char *at = word;
    struct span whole = {word, word + strlen(word)};
    struct span name = scan->name;
    struct span option = {before, strchr(before, '\0')};
    bool follows_c = *before == '-' && (before[1] != '-' ? option.end[-1] == 'c'
                                                         : is_among(option, "--command --wrap"));
    scan->word = scan->copied = scan->no_login_to = word;
    /* A server that sets its title has all of its command line in the first word. */
    scan->is_script = (follows_c || !*before) && strpbrk(word, SPACES);
    scan->is_header = strcmp(before, "-H") == 0 || is_among(option, "--header");
    scan->quote = '\0';
    scan->name.begin = NULL;
    if (name.begin && take_next_word(scan, name, whole))
        at = whole.end;
    while (*at) {
        size_t size = strspn(at, NAME_CHARACTERS);
        if (size) {
            at = take_name(scan, (struct span){at, at + size});
            continue;
        }
        if (quote_at(at) == 1 && (!scan->quote || scan->quote == *at))
            scan->quote = (char)(scan->quote ? '\0' : *at);
        if (scan->is_script && !scan->quote && is_any(*at, ";|&"))
            scan->client = NULL;
        at += quote_at(at) == 2 ? 2 : 1;
    }
    loom_bytes_append(&scan->out, scan->copied, (size_t)(whole.end - scan->copied) + 1);
}

bool loom_mask_command(const struct loom_list *words, struct loom_list *masked)
{
    struct scan scan = {0};
    const char *before = "";
    bool has_room = true;
    LOOM_EACH(char *, word, *words) {
        scan.out.size = 0;
        scan_word(&scan, *word, before);
        has_room = has_room && !scan.out.failed &&
                   loom_strings_add(masked, (char *)scan.out.data, scan.out.size - 1);
        before = *word;
    }
    loom_bytes_free(&scan.out);
    return has_room;
}
