/* Keeps the passwords and tokens in a URL out of whatever others may read. */
#pragma once

/* Shortens a URL, or a word that has one in it, in place. Other text stays as it is. */
void ps_url_hide_secrets(char *url);

/* Likewise for each word of a sentence. */
void ps_text_hide_secrets(char *text);
