/* Files of the source tree that are built into the program: presets, shipped models, the
 * viewer's page and the script for Blender. */
#pragma once

#include <stddef.h>
#include <string.h>

typedef struct {
    const char *name; /* the file's name, without folder or ending */
    const void *data;
    size_t size;
    const char *folder; /* the name of the one that the file is in */
} ps_asset;

/* Each ends with a NULL name. The build generates them with embed.sh. */
extern const ps_asset ps_presets[], ps_shipped_models[], ps_view_assets[], ps_scripts[];

static inline const ps_asset *ps_asset_find(const ps_asset *assets, const char *name)
{
    for (; assets->name; assets++)
        if (!strcmp(assets->name, name))
            return assets;
    return NULL;
}
